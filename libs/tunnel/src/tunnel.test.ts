import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { Duplex } from 'node:stream';
import { createTunnelServer, openTunnel } from './index.js';

it.each(['to the actor', 'from the actor', 'an end from the actor'])(
  'cuts an open tunnel, and passes nothing on, once its guard says no: %s',
  async (what) => {
    let allowed = true;
    const passed: string[] = [];
    const actor = new Duplex({
      read: () => {},
      write(bytes, _encoding, done) {
        passed.push(`${bytes}`);
        this.push('answer');
        done();
      },
    });
    const server = createTunnelServer('key', async (_target, tunnel) => {
      tunnel.guard(() => allowed);
      return actor;
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    const router = await openTunnel({
      address,
      key: 'key',
      uid: 'u',
      epoch: 1,
      port: 80,
      signal: new AbortController().signal,
    });
    server.close();
    router.on('data', (bytes) => passed.push(`${bytes}`)).write('question');
    await once(router, 'data');

    allowed = false;
    if (what === 'to the actor') router.write('late');
    else actor.push(what === 'from the actor' ? 'late' : null);
    await expect(once(router, 'end')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(passed).toEqual(['question', 'answer']);
    expect(actor.destroyed).toBe(true);
  },
);
