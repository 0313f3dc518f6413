// The planner's start-up check: fails unless each of the hosts that it is given answers.
async function callOn(host) {
  const answered = await fetch(`http://${host}/healthz`).then(
    ({ ok }) => ok,
    () => false,
  );
  if (answered) return;
  console.error(`${host} does not answer.`);
  process.exitCode = 1;
}

for (const host of process.argv.slice(2)) callOn(host);
