import { chownSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isSystemError, messageOf } from '#errors';
import { newSecret, workerUserEntry } from '#servers';
import { variables } from '#service-host';
import { badInput } from '../bad-input.js';
import { decodeText } from '../manifest/decode-text.js';
import { remark } from '../output/terminal.js';

type Flags = { file: string; replace?: boolean };

const nextStep =
  'Copy the file to every NATS server, and send each SIGHUP; one that was started with --store_dir needs a restart.';

const opensList = (line: string): boolean => /^\s*users\s*[:=]?\s*\[\s*(#.*)?$/.test(line);

const workerOn = (line: string): string | undefined =>
  /^\s*\{ user: "worker\.([^"]+)".*\},?\s*$/.exec(line)?.[1];

function readLines(file: string): string[] {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (cause) {
    throw badInput(`Cannot read ${file} (${messageOf(cause)}). Begin with a copy of infra/nats-users.conf.`);
  }
  const lines = decodeText(bytes, file).split('\n');
  if (lines.filter(opensList).length === 1) return lines;
  throw badInput(`${file} must have one line "users: [", as infra/nats-users.conf has.`);
}

/** The new file is also the lock, so that of two commands at once neither undoes the other. */
function edit(file: string, change: (lines: string[]) => string[]): void {
  readLines(file);
  const path = realpathSync(file);
  const next = `${path}.next`;
  const { mode, uid, gid } = statSync(path);
  try {
    // It now holds passwords, which are for its owner and group alone.
    writeFileSync(next, '', { flag: 'wx', mode: mode & 0o660 });
  } catch (error) {
    if (!isSystemError(error, 'EEXIST')) throw error;
    throw badInput(`Another command is changing ${file}. Try again, or delete ${next} if none is.`);
  }
  try {
    writeFileSync(next, change(readLines(file)).join('\n'), { flush: true });
    chownSync(next, uid, gid);
    renameSync(next, path);
  } catch (error) {
    rmSync(next, { force: true });
    throw error;
  }
}

export function addCredentials(worker: string, { file, replace }: Flags): void {
  const [fault] = variables.TORPOR_WORKER_NAME.form.safeParse(worker).error?.issues ?? [];
  if (fault) throw badInput(`That is no name of a worker: ${fault.message}.`);
  const password = newSecret();
  edit(file, (lines) => {
    const others = lines.filter((line) => workerOn(line) !== worker);
    if (others.length < lines.length && !replace)
      throw badInput(`The worker "${worker}" has credentials already. --replace gives it a new password.`);
    return others.toSpliced(others.findIndex(opensList) + 1, 0, `  ${workerUserEntry(worker, password)}`);
  });
  process.stdout.write(`${password}\n`);
  remark(`That is the TORPOR_NATS_PASSWORD of the worker "${worker}". ${nextStep}`);
}

export function removeCredentials(worker: string, { file }: Flags): void {
  edit(file, (lines) => {
    const others = lines.filter((line) => workerOn(line) !== worker);
    if (others.length < lines.length) return others;
    throw badInput(`${file} has no worker "${worker}". "torpor credentials list" names those that it has.`);
  });
  remark(`Removed the worker "${worker}". ${nextStep}`);
}

export function listCredentials({ file }: Flags): void {
  const workers = readLines(file).flatMap((line) => workerOn(line) ?? []);
  for (const worker of workers.sort()) process.stdout.write(`${worker}\n`);
}
