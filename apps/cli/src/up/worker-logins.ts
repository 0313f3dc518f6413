import { createHmac } from 'node:crypto';
import { join } from 'node:path';
import { asWorker, checkExistingServer, keptSecret, workerUserEntry, writePrivateFile } from '#servers';
import { remark } from '../output/terminal.js';

/** They stay the same from run to run, since the operator may have copied them into a NATS of their own. */
export function workerPasswordsOf(directory: string, workers: string[]): Record<string, string> {
  const key = keptSecret(join(directory, 'worker-key'));
  return Object.fromEntries(
    workers.map((worker) => [worker, createHmac('sha256', key).update(worker).digest('hex')]),
  );
}

export const workerUrlsOf = (natsUrl: string, passwords: Record<string, string>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(passwords).map(([worker, password]) => [worker, asWorker(natsUrl, worker, password)]),
  );

/** Only its operator can add users to an existing NATS. Until then its workers have to share the given login. */
export async function workerUrlsAtExisting(
  directory: string,
  natsUrl: string,
  passwords: Record<string, string>,
): Promise<Record<string, string>> {
  const urls = workerUrlsOf(natsUrl, passwords);
  const strangers: string[] = [];
  for (const [worker, own] of Object.entries(urls)) {
    await Promise.any(own.split(',').map((url) => checkExistingServer('nats', url))).catch(() => {
      strangers.push(worker);
      urls[worker] = natsUrl;
    });
  }
  if (strangers.length > 0) {
    const file = join(directory, 'nats-workers.conf');
    const entries = Object.entries(passwords).map((entry) => `${workerUserEntry(...entry)}\n`);
    writePrivateFile(file, entries.join(''));
    remark(
      `warning: NATS has no user for ${strangers.join(', ')}, which therefore get the services' rights. ` +
        `Add the lines of ${file} to its users, and restart both.`,
    );
  }
  return urls;
}
