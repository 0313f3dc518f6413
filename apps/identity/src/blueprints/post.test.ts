import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { post } from './post.js';

async function postTo(serve: RequestListener, limitMs?: number) {
  const server = createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return post(url, { headers: {}, body: '{}' }, new AbortController().signal, limitMs).finally(() =>
    server.close().closeAllConnections(),
  );
}

it.each<[string, RequestListener, string, number?]>([
  [
    'a redirect',
    (_, response) => response.writeHead(307, { location: '/' }).end('private'),
    'It answered 307.',
  ],
  ['too much', (_, response) => response.write(Buffer.alloc(300 * 1024)), 'Its answer is over 256 KiB.'],
  ['a body that never ends', (_, response) => response.write('{'), 'It did not answer within 0.2 s.', 200],
  ['silence', () => {}, 'It did not answer within 0.2 s.', 200],
  ['a hang-up', ({ socket }) => socket.destroy(), 'It cannot be reached (ECONNRESET).'],
])(
  'gives up at %s, and tells neither the address nor the body',
  async (_, serve, message, limitMs = undefined) => {
    await expect(postTo(serve, limitMs)).rejects.toMatchObject({ message });
  },
);
