import { once } from 'node:events';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import { messageOf, TorporError } from '#errors';
import { readVariable } from './environment.js';

/** Where the gateway, the router and the operations pages listen, as HOST:PORT. */
export function listenTarget(port: number): string {
  const address = readVariable('TORPOR_LISTEN_ADDRESS');
  return `${isIPv6(address) ? `[${address}]` : address}:${port}`;
}

export const cannotListen = (port: number, cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'CANNOT_LISTEN',
    message: `Cannot listen on port ${port} (${messageOf(cause)}). Stop what uses it, or choose another port.`,
    cause,
  });

/** Gives the port, which the system picks if it is 0. */
export async function listen(server: Server, port: number): Promise<number> {
  server.listen({ host: readVariable('TORPOR_LISTEN_ADDRESS'), port, backlog: 4096 });
  await once(server, 'listening').catch((error: unknown) => {
    throw cannotListen(port, error);
  });
  return (server.address() as AddressInfo).port;
}
