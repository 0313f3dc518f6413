// Both roles run this. POST /plan, to the planner, gives each line to a worker as a task.
const { readFile } = require('node:fs/promises');
const http = require('node:http');
const { text } = require('node:stream/consumers');

let tasksDone = 0;

async function call(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(120_000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

// Asked each time, since the team grows and shrinks while this sleeps.
const team = () => call('http://127.0.0.3:7399/v1/peers');

async function plan(tasks) {
  const { members } = (await team()).roles.find(({ name }) => name === 'worker');
  const assign = (task, index) =>
    call(`http://${members[index % members.length].host}/work`, { method: 'POST', body: task });
  return Promise.all(tasks.split(/\r?\n/).filter(Boolean).map(assign));
}

/** A real worker would ask a model here. */
async function work(task) {
  const goal = await readFile('/run/torpor/config/brief/goal', 'utf8');
  return { worker: (await team()).self.name, goal, task, tasksDone: ++tasksDone };
}

const routes = { 'GET /healthz': () => 'ok', 'POST /plan': plan, 'POST /work': work };

http
  .createServer(async (request, response) => {
    const route = routes[`${request.method} ${request.url}`];
    if (!route) return response.writeHead(404).end();
    try {
      const answer = await route(await text(request));
      response.setHeader('content-type', 'application/json').end(`${JSON.stringify(answer)}\n`);
    } catch (error) {
      response.writeHead(502).end(`${error.message}\n`);
    }
  })
  .listen(80);
