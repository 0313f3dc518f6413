import { mkdir, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import { hasCode, hasReason } from '#errors';
import {
  type CopyOptions,
  type CopyResult,
  copyIn,
  copyOut,
  FileType,
  type RemotePath,
  type TorporClient,
} from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import { clearProgress, drawProgress } from '../output/progress-bar.js';
import { remark, write } from '../output/terminal.js';
import { counted, formatBytes } from '../output/units.js';
import { stopSignals } from '../stop-signal.js';
import { type PlaceFlags, remotePathIn } from './places.js';

const redrawMs = 100;
const noDeadline = 0;
const standardInput = ['-', '/dev/stdin'];
const standardOutput = ['-', '/dev/stdout'];

/** What a source is called in a directory. Empty for one such as `dir/.`, which stands for what is in it. */
const nameOf = (source: string): string => posix.basename(source).replace(/^\.\.?$/, '');

const inDirectory = (directory: string, source: string): string =>
  `${directory.replace(/\/+$/, '')}/${nameOf(source)}`;

async function isRemoteDirectory(
  { files }: TorporClient,
  remote: RemotePath,
  signal?: AbortSignal,
): Promise<boolean> {
  try {
    return (
      (await files.statFile({ ...remote, followLink: true }, { signal })).file?.type === FileType.DIRECTORY
    );
  } catch (error) {
    // The upload itself says what is wrong, and its caller may have no right to look.
    if (
      hasReason(error, 'FILE_NOT_FOUND', 'NOT_A_DIRECTORY', 'FILE_NOT_PERMITTED') ||
      hasCode(error, 'PERMISSION_DENIED')
    )
      return false;
    throw error;
  }
}

async function upload(
  client: TorporClient,
  source: string,
  remote: RemotePath,
  options: CopyOptions,
): Promise<CopyResult> {
  // A missing source is reported by the copy, without waking the actor.
  const exists = await stat(source).then(Boolean, () => false);
  const isDirectory =
    remote.path.endsWith('/') || (exists && (await isRemoteDirectory(client, remote, options.signal)));
  const path = isDirectory ? inDirectory(remote.path, source) : remote.path;
  return copyIn(client, { ...remote, path }, source, options);
}

async function download(
  client: TorporClient,
  remote: RemotePath,
  target: string,
  options: CopyOptions,
): Promise<CopyResult> {
  let isDirectory = await stat(target).then(
    (stats) => stats.isDirectory(),
    () => false,
  );
  if (!isDirectory && target.endsWith('/')) {
    // Nothing is made for a source that is missing.
    await client.files.statFile(remote, options);
    await mkdir(target, { recursive: true });
    isDirectory = true;
  }
  return copyOut(client, remote, isDirectory ? inDirectory(target, remote.path) : target, options);
}

async function uploadInput({ files }: TorporClient, remote: RemotePath, signal: AbortSignal): Promise<void> {
  async function* requests(): AsyncGenerator<RemotePath | { data?: Buffer; finish?: boolean }> {
    yield remote;
    for await (const data of process.stdin) yield { data };
    yield { finish: true };
  }
  await files.writeFile(requests(), { signal, timeoutMs: noDeadline }).finally(() => process.stdin.destroy());
}

async function printFile({ files }: TorporClient, remote: RemotePath, signal: AbortSignal): Promise<void> {
  for await (const { data } of files.readFile(remote, { signal })) if (!(await write(data))) return;
}

async function withProgress(
  signal: AbortSignal,
  copy: (options: CopyOptions) => Promise<CopyResult>,
): Promise<void> {
  let drawnAt = -redrawMs;
  const { files, bytes } = await copy({
    signal,
    onProgress(done, total) {
      if (performance.now() - drawnAt < redrawMs) return;
      drawnAt = performance.now();
      drawProgress('Copying', done, total, (amount) => `${formatBytes(amount)}B`);
    },
    onSkip(path, why) {
      clearProgress();
      remark(`warning: ${JSON.stringify(path)} was left out: ${why}.`);
    },
  }).finally(clearProgress);
  remark(`Copied ${counted(files, 'file')}, ${formatBytes(bytes)}B.`);
}

export const cp = run<PlaceFlags>(async (session, [source = '', target = '']) => {
  const [from, to] = [remotePathIn(source, session.flags), remotePathIn(target, session.flags)];
  const interrupted = new AbortController();
  const { signal } = interrupted;
  // So that no half of a file is left behind.
  for (const name of stopSignals) process.once(name, () => interrupted.abort());
  try {
    if (to && !from && standardInput.includes(source)) await uploadInput(session.client, to, signal);
    else if (to && !from)
      await withProgress(signal, (options) => upload(session.client, source, to, options));
    else if (from && !to && standardOutput.includes(target)) await printFile(session.client, from, signal);
    else if (from && !to)
      await withProgress(signal, (options) => download(session.client, from, target, options));
    else
      throw badInput(
        'Write one side as ATESPACE/NAME:PATH, and the other as a local path ("./" before one with a colon).',
      );
  } catch (error) {
    throw signal.aborted ? new Error('The copy was interrupted. The file under way is as it was.') : error;
  }
});
