import { once } from 'node:events';
import { createServer } from 'node:http';
import { Torpor } from '#sdk';
import { eventually, temporaryDirectory } from '#test-harness';
import { Swarm } from './swarm.js';
import { callers } from './traffic.js';

it.each([
  ['WAKE_TIMED_OUT', 0],
  ['ACTOR_SILENT', 1],
])('counts a 504 for %s as %i failures', async (reason, failed) => {
  let count = -1;
  const router = createServer((_, response) => {
    if (++count === 0) response.writeHead(504, { 'torpor-reason': reason }).end('Try again.');
    else response.end(JSON.stringify({ memory: count, file: count }));
  });
  await once(router.listen(0, '127.0.0.1'), 'listening');
  const ingress = `http://127.0.0.1:${router.address().port}`;
  const torpor = new Torpor({
    endpoint: ingress,
    ingress,
    token: 'any',
    data: temporaryDirectory(),
    atespace: 'swarm',
  });
  const swarm = new Swarm(1, new Map());
  const stop = new AbortController();
  const ended = Promise.allSettled(callers(torpor, swarm, 1, stop.signal));
  try {
    await eventually(() => expect(swarm.totals.answers).toBeGreaterThan(0));
  } finally {
    stop.abort();
    await ended;
    router.close().closeAllConnections();
  }
  expect(swarm.totals).toMatchObject({ failed, wrong: 0 });
});
