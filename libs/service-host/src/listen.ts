import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { messageOf, TorporError } from '#errors';

/** Nothing listens beyond this machine, since nothing is encrypted on the way. */
export const listenHost = '127.0.0.1';

export const cannotListen = (port: number, cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'CANNOT_LISTEN',
    message: `Cannot listen on port ${port} (${messageOf(cause)}). Stop what uses it, or choose another port.`,
    cause,
  });

/** Gives the port, which the system picks if it is 0. */
export async function listen(server: Server, port: number): Promise<number> {
  server.listen({ host: listenHost, port, backlog: 4096 });
  await once(server, 'listening').catch((error: unknown) => {
    throw cannotListen(port, error);
  });
  return (server.address() as AddressInfo).port;
}
