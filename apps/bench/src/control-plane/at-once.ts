export async function atOnce(count: number, work: (lane: number) => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: count }, (_, lane) => work(lane)));
}

/** Repeats the work in each lane until the time is up, and gives how often it ran. */
export async function repeatFor(
  milliseconds: number,
  lanes: number,
  work: (lane: number) => Promise<void>,
): Promise<number> {
  const endAt = performance.now() + milliseconds;
  let count = 0;
  await atOnce(lanes, async (lane) => {
    for (; performance.now() < endAt; count++) await work(lane);
  });
  return count;
}
