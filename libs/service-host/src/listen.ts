import { once } from 'node:events';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import { messageOf, TorporError } from '#errors';
import { allListenersUseTls } from '#tls';
import { readVariable } from './environment.js';
import { isLoopbackHost } from './loopback-host.js';

/** Every listener's address comes from here, so that none is opened to the network without TLS by mistake. */
export function listenAddress(): string {
  const address = readVariable('TORPOR_LISTEN_ADDRESS');
  if (isLoopbackHost(address) || allListenersUseTls() || readVariable('TORPOR_ALLOW_PLAINTEXT') === 'true')
    return address;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'PLAINTEXT_BEYOND_LOOPBACK',
    message:
      `Torpor will not listen on ${address} without TLS, since tokens and requests could be read on the way. ` +
      'Set TORPOR_TLS_CERT and TORPOR_TLS_KEY, without TORPOR_TLS_PORT. ' +
      'If the network is private, pass --allow-plaintext or set TORPOR_ALLOW_PLAINTEXT=true.',
  });
}

/** Where the gateway, the router and the operations pages listen, as HOST:PORT. */
export function listenTarget(port: number): string {
  const address = listenAddress();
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
  server.listen({ host: listenAddress(), port, backlog: 4096 });
  await once(server, 'listening').catch((error: unknown) => {
    throw cannotListen(port, error);
  });
  return (server.address() as AddressInfo).port;
}
