// What the images would bring, from this machine.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pause } from '#concurrency';
import type { Container, ContainerSite } from '#lab';
import { findMinio, privateServer } from '#servers';
import { ensureToolchain, packageRoot } from '#toolchain';
import { toolPath } from './tools.js';

/** Stands in for the entry point of Torpor's image. */
export const torporCommand = (site: ContainerSite) => join(site.volume('bin'), 'torpor');

/** The variables with which a container finds its program. */
export async function imageEnvironment(site: ContainerSite) {
  const { natsServer, redisServer, runsc, relay } = await ensureToolchain();
  const main = join(packageRoot(), 'dist/apps/cli/src/main.js');
  writeFileSync(torporCommand(site), `#!/bin/sh\nexec '${process.execPath}' '${main}' "$@"\n`);
  chmodSync(torporCommand(site), 0o755);
  const directories = [natsServer.path, redisServer.path, findMinio() ?? ''].map((path) => dirname(path));
  return {
    ...redisServer.env,
    PATH: [...directories, toolPath, '/usr/sbin'].join(delimiter),
    HOME: site.volume('home'),
    TORPOR_RUNSC: runsc,
    TORPOR_RELAY: relay,
    TORPOR_WORKER_ALLOW_UNLIMITED: String(!site.hasCgroups),
    // Or these would be tests of speed.
    TORPOR_WAKE_TIMEOUT_SECONDS: '100',
    TORPOR_START_WAIT_SECONDS: '100',
  };
}

/** As its image does, this makes a cluster with the password, and opens it to the network. */
export async function postgresCommand(directory: string, password: string, [, ...args]: string[]) {
  const { postgres: program } = await ensureToolchain();
  const rules = join(directory, 'rules.conf');
  writeFileSync(join(directory, 'password'), password);
  writeFileSync(rules, 'host all all all scram-sha-256\n');
  const command = await privateServer('postgres', { program, directory, port: 5432 }).prepare();
  command.argv.push('-c', 'listen_addresses=*', '-c', `hba_file=${rules}`, ...args);
  return command;
}

/** Repeats a check, seldom since each starts processes, and fails with the end of the container's log. */
export async function untilHealthy(container: Container, check: string[]) {
  const giveUpAt = performance.now() + 200_000;
  while (
    !(await container.exec(check).then(
      () => true,
      () => false,
    ))
  ) {
    if (container.state !== 'running' || performance.now() > giveUpAt)
      throw new Error(
        `${container.name} is not healthy: ${readFileSync(container.logFile, 'utf8').slice(-2000)}`,
      );
    await pause(2000);
  }
}
