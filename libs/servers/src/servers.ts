import { messageOf, TorporError } from '#errors';
import { requireVersion } from '#toolchain';
import { nats } from './nats.js';
import { postgres } from './postgres.js';
import { redis } from './redis.js';
import type { PrivateServer, ServerPlace } from './server-kind.js';

export type { PrivateServer };

const kinds = { nats, postgres, redis };

export const serverNames = ['nats', 'postgres', 'redis'] as const;
export type ServerName = (typeof serverNames)[number];

/** Each server's name in the toolchain. */
export const serverPrograms = { nats: 'natsServer', postgres: 'postgres', redis: 'redisServer' } as const;

export const privateServer = (name: ServerName, place: ServerPlace): PrivateServer =>
  kinds[name].create(place);

/** Fails, in one line without the password, unless Torpor can use the server at this URL. */
export async function checkExistingServer(name: ServerName, address: string): Promise<void> {
  const { schemes, inspect } = kinds[name];
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url?.host || !schemes.includes(url.protocol)) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'BAD_SERVER_URL',
      message: `The ${name} URL must have the form ${schemes[0]}//USER:PASSWORD@HOST:PORT.`,
    });
  }
  const version = await inspect(url).catch((cause) => {
    const message = `Cannot use the ${name} server at ${url.host}: ${messageOf(cause)}`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'SERVER_UNUSABLE', message, cause });
  });
  requireVersion(serverPrograms[name], version, url.host);
}
