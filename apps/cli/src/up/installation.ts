import { join } from 'node:path';
import {
  asUser,
  checkExistingServer,
  keptSecret,
  localSubscriber,
  privateServer,
  reserveFreePort,
  serverNames,
  serverPrograms,
} from '#servers';
import { ensureToolchain } from '#toolchain';
import { remark } from '../output/terminal.js';
import { type Child, type Installation, nodeChildNames, workerNames } from './children.js';
import { settleTls } from './local-tls.js';
import type { UpOptions } from './options.js';
import { reservePublicPorts } from './public-ports.js';
import { settleStores } from './stores.js';
import { workerPasswordsOf, workerUrlsAtExisting, workerUrlsOf } from './worker-logins.js';

function throwFirst({ errors }: AggregateError): never {
  throw errors[0];
}

/** Settles ports, programs and secrets, and starts nothing: most mistakes end here. */
export async function planInstallation(
  directory: string,
  options: UpOptions,
): Promise<{ installation: Installation; servers: Child[] }> {
  const ports = await reservePublicPorts(options.port);
  const tls = await settleTls(directory, options);
  const urls = {
    nats: options.natsUrl ?? '',
    postgres: options.postgresUrl ?? '',
    redis: options.redisUrl ?? '',
  };
  for (const name of serverNames) {
    const servers = name === 'nats' ? urls.nats.split(',') : [urls[name]];
    if (urls[name]) await Promise.any(servers.map((url) => checkExistingServer(name, url))).catch(throwFirst);
  }
  const stores = await settleStores(directory, options);
  const needed = serverNames.filter((name) => !urls[name]);
  const tools = await ensureToolchain({
    only: [...needed.map((name) => serverPrograms[name]), 'runsc', 'relay'],
    onProgress: remark,
  });
  const workerPasswords = workerPasswordsOf(directory, workerNames(options));
  const subscriberPassword = keptSecret(join(directory, 'subscriber-password'));
  const servers: Child[] = [];
  for (const name of needed) {
    const { port } = await reserveFreePort();
    const program = tools[serverPrograms[name]];
    const server = privateServer(name, {
      program,
      port,
      directory: join(directory, name),
      tls: tls?.servers,
      workerPasswords,
      subscriberPassword,
    });
    urls[name] = server.url;
    servers.push({ ...server, roles: [name] });
  }
  const workerNatsUrls = options.natsUrl
    ? await workerUrlsAtExisting(directory, urls.nats, workerPasswords)
    : workerUrlsOf(urls.nats, workerPasswords);
  const operationsPorts: Record<string, number> = {};
  for (const name of nodeChildNames(options)) operationsPorts[name] = (await reserveFreePort()).port;
  const token = keptSecret(join(directory, 'root-token'));
  const { runsc, relay } = tools;
  return {
    installation: {
      directory,
      options,
      ports,
      operationsPorts,
      stores,
      urls,
      workerNatsUrls,
      subscriberNatsUrl: options.natsUrl
        ? undefined
        : asUser(urls.nats, `subscriber.${localSubscriber}`, subscriberPassword),
      tls,
      token,
      runsc,
      relay,
    },
    servers,
  };
}
