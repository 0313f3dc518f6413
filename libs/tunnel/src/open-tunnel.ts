import { request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { messageOf, TorporError } from '#errors';
import { epochHeader, failureHeader, keyHeader, type TunnelTarget } from './wire.js';

export type TunnelRequest = TunnelTarget & { address: string; key: string; signal: AbortSignal };

/** Connects to a port of an actor, through its worker. The signal bounds the wait, not the tunnel. */
export function openTunnel({ address, key, uid, epoch, port, signal }: TunnelRequest): Promise<Socket> {
  signal.throwIfAborted();
  const worker = new URL(`tcp://${address}`);
  const connecting = request({
    method: 'CONNECT',
    path: `${uid}:${port}`,
    headers: { [keyHeader]: key, [epochHeader]: epoch },
    createConnection: () =>
      connect({ host: worker.hostname.replace(/^\[|\]$/g, ''), port: Number(worker.port), noDelay: true }),
  });
  const abort = (): void => void connecting.destroy(signal.reason);
  signal.addEventListener('abort', abort);

  return new Promise<Socket>((resolve, reject) => {
    connecting.on('connect', ({ statusCode, headers }, socket, head) => {
      if (statusCode !== 200) {
        socket.destroy();
        return reject(refusalIn(headers[failureHeader]) ?? unreachable(`status ${statusCode}`));
      }
      // Whoever uses the socket hears of its errors too; this covers the moments when nobody does.
      socket.on('error', () => {});
      if (head.length > 0) socket.unshift(head);
      resolve(socket);
    });
    connecting.on('error', (error) => reject(signal.aborted ? signal.reason : unreachable(error)));
    connecting.end();
  }).finally(() => signal.removeEventListener('abort', abort));
}

/** Closes a tunnel that may hold unread bytes, behind which an ordinary close would wait unnoticed. */
export function abandonTunnel(tunnel: Socket): void {
  if (tunnel.writable) tunnel.resetAndDestroy();
  else tunnel.destroy();
}

function refusalIn(header: unknown): TorporError | undefined {
  try {
    return new TorporError(JSON.parse(decodeURIComponent(String(header))));
  } catch {
    // Another program has the port of a worker that is gone.
    return undefined;
  }
}

const unreachable = (cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'WORKER_UNREACHABLE',
    message: `The actor's worker cannot be reached (${messageOf(cause)}). Try again.`,
    cause,
  });
