import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { isSameSecret } from '#authentication';
import { TorporError } from '#errors';
import { explained } from '#messaging';
import { Tunnel } from './tunnel.js';
import { epochHeader, failureHeader, keyHeader, type TunnelTarget } from './wire.js';

/** Gives a connection to the actor for a router's connection, or throws to refuse it. */
export type TunnelDialler = (target: TunnelTarget, tunnel: Tunnel) => Promise<Duplex>;

export function createTunnelServer(key: string, dial: TunnelDialler): Server {
  const server = createServer((_request, response) => response.writeHead(405).end());
  return server.on('connect', async (request: IncomingMessage, router: Socket) => {
    const tunnel = new Tunnel(router);
    try {
      tunnel.join(await dial(targetOf(request, key), tunnel));
    } catch (error) {
      const { code, reason, message } = explained(error);
      const failure = encodeURIComponent(JSON.stringify({ code, reason, message }));
      router.end(`HTTP/1.1 502 Refused\r\n${failureHeader}: ${failure}\r\n\r\n`, () => router.destroy());
    }
  });
}

function targetOf({ url = '', headers }: IncomingMessage, key: string): TunnelTarget {
  if (!isSameSecret(String(headers[keyHeader]), key)) {
    throw new TorporError({
      code: 'INTERNAL',
      reason: 'TUNNEL_KEY_WRONG',
      message: 'The worker refused the router. Give both the same TORPOR_TUNNEL_KEY.',
    });
  }
  const [uid = '', port] = url.split(':');
  return { uid, port: Number(port), epoch: Number(headers[epochHeader]) };
}
