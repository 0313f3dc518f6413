import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { unlessAborted } from '#concurrency';
import { createLink, linksDirectory, revokeLinks } from '#console-links';
import { TorporError } from '#errors';
import { type Connection, connectionFile, defaultDataDirectory } from '#sdk';
import { writePrivateFile } from '#servers';
import { readVariable } from '#service-host';
import { requireLinux } from '#toolchain';
import { warnOfStrayVariables } from '../cluster/check-environment.js';
import { remark } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';
import { type Installation, serviceChildren, workerChildren } from './children.js';
import { ensureDemo } from './demo.js';
import { lockDirectory } from './directory-lock.js';
import { planInstallation } from './installation.js';
import { endLeftovers, endOrphanedSandboxes } from './leftovers.js';
import { localUrl } from './local-tls.js';
import type { UpOptions } from './options.js';
import { type Pids, ProcessTree } from './process-tree.js';
import { summary } from './summary.js';

/** Workers get it on top of their time to suspend their actors. */
const graceMs = 20_000;

const connectionOf = (
  { ports, operationsPorts, token, urls, subscriberNatsUrl, runsc, tls }: Installation,
  pids: Pids,
): Connection => ({
  grpc: `127.0.0.1:${ports.grpc}`,
  http: localUrl(tls, ports.http),
  ingress: localUrl(tls, ports.ingress),
  caFile: tls?.caFile,
  token,
  ...urls,
  natsSubscriber: subscriberNatsUrl,
  runsc,
  operations: Object.fromEntries(
    Object.entries(operationsPorts).map(([name, port]) => [name, localUrl(tls, port)]),
  ),
  pids,
});

export async function up(options: UpOptions): Promise<void> {
  requireLinux();
  if (options.demo && options.workers === 0) {
    const message = 'The demo needs a worker. Add --no-demo, or raise --workers.';
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'DEMO_NEEDS_WORKER', message });
  }
  const directory = resolve(options.data || defaultDataDirectory());
  const file = connectionFile(directory);
  warnOfStrayVariables();
  const workerGraceMs = readVariable('TORPOR_WORKER_STOP_SECONDS') * 1000 + graceMs;
  lockDirectory(directory);
  rmSync(file, { force: true });
  await revokeLinks(linksDirectory(directory));
  await endLeftovers(directory);
  const { installation, servers } = await planInstallation(directory, options);

  const stop = stopSignal();
  const tree = new ProcessTree(directory);
  try {
    remark('Starting the servers, services and workers');
    await unlessAborted(tree.startTier(servers, graceMs), stop);
    await unlessAborted(tree.startTier(serviceChildren(installation), graceMs), stop);
    await unlessAborted(tree.startTier(workerChildren(installation), workerGraceMs), stop);
    if (options.demo) await unlessAborted(ensureDemo(connectionOf(installation, {}), directory), stop);
    tree.watchPids((pids) => {
      writePrivateFile(file, `${JSON.stringify(connectionOf(installation, pids), null, 2)}\n`);
    });
    const consoleLink = await createLink(linksDirectory(directory), connectionOf(installation, {}));
    process.stdout.write(summary(installation, consoleLink));
    // A signal may have come while the link was written.
    if (!stop.aborted) await once(stop, 'abort');
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    if (stop.aborted) remark('Suspending the actors and stopping');
    await tree.stop();
    // After a failed start they are spared, for the next one to adopt.
    if (stop.aborted) await endOrphanedSandboxes(directory);
    rmSync(file, { force: true });
    await revokeLinks(linksDirectory(directory));
  }
}
