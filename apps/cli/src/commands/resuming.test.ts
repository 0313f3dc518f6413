import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http2';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { connectionFile, WatchService } from '#sdk';
import { temporaryDirectory } from '#test-harness';
import { resuming } from './resuming.js';
import { Session } from './session.js';

/** Announces a server on a new port, whose watch gives one cursor and stays open. Gives how to stop it. */
async function serve(data: string, nextCursor: (given: string) => string) {
  async function* watch({ cursor }, { signal }) {
    yield { cursor: nextCursor(cursor) };
    await once(signal, 'abort');
  }
  const server = createServer(
    connectNodeAdapter({ routes: (router) => router.rpc(WatchService.method.watch, watch) }),
  );
  const sessions = [];
  server.on('session', (session) => sessions.push(session));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const grpc = `127.0.0.1:${server.address().port}`;
  writeFileSync(connectionFile(data), JSON.stringify({ grpc, http: `http://${grpc}`, token: 'root' }));
  return () => {
    server.close();
    for (const session of sessions) session.destroy();
  };
}

afterEach(() => jest.restoreAllMocks());

it('follows a local Torpor that comes back on another port', async () => {
  jest.replaceProperty(process, 'env', {});
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const data = temporaryDirectory();
  const stopFirst = await serve(data, () => 'first');
  const session = await Session.open({ data, timeout: 20_000 });
  const responses = resuming(session, (cursor, signal) => session.client.watch.watch({ cursor }, { signal }));
  expect((await responses.next()).value.cursor).toBe('first');
  const stopSecond = await serve(data, (given) => `after ${given}`);
  stopFirst();
  try {
    expect((await responses.next()).value.cursor).toBe('after first');
  } finally {
    await responses.return(undefined);
    await session.close();
    stopSecond();
  }
});
