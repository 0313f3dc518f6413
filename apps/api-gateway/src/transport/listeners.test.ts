import { create } from '@bufbuild/protobuf';
import { RunCommandResponseSchema } from '#protocol';
import { RateLimited } from '#rate-limit';
import { connect, retryAfterMs } from '#sdk';
import { reserveFreePort } from '#servers';
import { collect } from '#test-harness';
import { serveGrpc } from './grpc-server.js';
import { serveHttp } from './http-server.js';

function refuse(): never {
  throw new RateLimited({ name: 'apiCalls', perSecond: 1, burst: 1 } as never, 7);
}
const dispatch = { single: async () => refuse(), stream: refuse };

test.each([
  ['gRPC', '', (port) => serveGrpc(port, dispatch, { tls: false })],
  ['HTTP', 'http://', (port) => serveHttp(port, dispatch, new Map())],
])(
  'a caller over %s learns how long a rate limit lasts, from a call and from a stream',
  async (_, scheme, serve) => {
    const { port, release } = await reserveFreePort();
    const listener = await serve(port);
    const client = connect({ endpoint: `${scheme}127.0.0.1:${port}`, token: 'any' });
    try {
      expect(await client.exec.runCommand({}).catch(retryAfterMs)).toBe(7000);
      expect(await collect(client.exec.streamCommand({})).catch(retryAfterMs)).toBe(7000);
    } finally {
      client.close();
      await listener.drain();
      listener.close();
      release();
    }
  },
);

test("an actor's output passes over HTTP without being compressed", async () => {
  const { port, release } = await reserveFreePort();
  const single = async () => create(RunCommandResponseSchema, { stdout: new Uint8Array(30_000) });
  const listener = await serveHttp(port, { ...dispatch, single }, new Map());
  try {
    const { status, headers } = await fetch(`http://127.0.0.1:${port}/torpor.v1.ExecService/RunCommand`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'accept-encoding': 'gzip' },
      body: '{}',
    });
    expect([status, headers.get('content-encoding')]).toEqual([200, null]);
  } finally {
    const drained = listener.drain();
    listener.close();
    await drained;
    release();
  }
});
