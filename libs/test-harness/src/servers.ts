import {
  ManagedProcess,
  privateServer,
  reserveFreePort,
  type ServerName,
  serverNames,
  serverPrograms,
} from '#servers';
import { ensureToolchain } from '#toolchain';
import { temporaryDirectory } from './temporary-directory.js';

export type TestServers<Name extends ServerName = ServerName> = Record<Name, string> & {
  /** Stops one server, runs `meanwhile`, and starts it again with the same URL and directory. */
  restart(name: Name, meanwhile?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
};

async function placeServer(name: ServerName) {
  const tool = serverPrograms[name];
  const program = (await ensureToolchain({ only: [tool] }))[tool];
  const { port, release } = await reserveFreePort();
  const server = privateServer(name, { program, port, directory: temporaryDirectory() });
  let running: ManagedProcess | undefined;
  return {
    name,
    url: server.url,
    release,
    stop: () => running?.stop(),
    async start() {
      running = new ManagedProcess(name, await server.prepare());
      await running.untilReady();
      await server.afterReady?.();
    },
  };
}

/** Starts real, empty servers and gives their URLs. */
export async function startServers<Name extends ServerName = ServerName>(
  which?: Name[],
): Promise<TestServers<Name>> {
  const servers = await Promise.all((which ?? serverNames).map(placeServer));
  async function stop(): Promise<void> {
    await Promise.all(servers.map((server) => server.stop()));
    for (const server of servers) server.release();
  }
  async function restart(name: Name, meanwhile?: () => Promise<unknown>): Promise<void> {
    const server = servers.find((candidate) => candidate.name === name);
    await server?.stop();
    await meanwhile?.();
    await server?.start();
  }
  for (const outcome of await Promise.allSettled(servers.map((server) => server.start()))) {
    if (outcome.status === 'fulfilled') continue;
    await stop();
    throw outcome.reason;
  }
  const urls = Object.fromEntries(servers.map(({ name, url }) => [name, url])) as Record<Name, string>;
  return { ...urls, restart, stop };
}
