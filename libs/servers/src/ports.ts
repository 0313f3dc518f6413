import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type ListenOptions, type Server } from 'node:net';
import { isSystemError, TorporError } from '#errors';

export type PortReservation = { port: number; release(): void };

const lowestPort = 10_000;
const attempts = 200;

async function listen(options: ListenOptions): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(options), 'listening');
    return server.unref();
  } catch (error) {
    if (isSystemError(error, 'EADDRINUSE')) return undefined;
    throw error;
  }
}

/**
 * Keeps a loopback port from other Torpor processes while its server starts or restarts; gives nothing if
 * it is taken. The claim is an abstract socket, which the kernel drops with its process.
 */
export async function reservePort(port: number): Promise<PortReservation | undefined> {
  const claim = await listen({ path: `\0torpor-port-${port}` });
  if (!claim) return undefined;
  let probe: Server | undefined;
  try {
    probe = await listen({ host: '127.0.0.1', port });
  } finally {
    if (!probe) claim.close();
  }
  if (!probe) return undefined;
  await once(probe.close(), 'close');
  return { port, release: () => claim.close() };
}

/** Picks below the kernel's ephemeral range, where no outgoing connection can take the port meanwhile. */
export async function reserveFreePort(): Promise<PortReservation> {
  const range = await readFile('/proc/sys/net/ipv4/ip_local_port_range', 'utf8').catch(() => '32768');
  const firstEphemeral = Number.parseInt(range, 10);
  const limit = firstEphemeral > lowestPort + attempts ? firstEphemeral : 65_536;
  for (let attempt = 0; attempt < attempts; attempt++) {
    const reservation = await reservePort(randomInt(lowestPort, limit));
    if (reservation) return reservation;
  }
  throw new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'NO_FREE_PORT',
    message: `Found no free port between ${lowestPort} and ${limit} on 127.0.0.1.`,
  });
}
