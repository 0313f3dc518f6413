import { chownSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isSystemError, messageOf } from '#errors';
import { newSecret, subscriberUserEntry, workerUserEntry } from '#servers';
import { variables } from '#service-host';
import { badInput } from '../bad-input.js';
import { decodeText } from '../manifest/decode-text.js';
import { remark } from '../output/terminal.js';

type Flags = { file: string; replace?: boolean; subscriber?: boolean };

const nextStep =
  'Copy the file to every NATS server, and send each SIGHUP; one that was started with --store_dir needs a restart.';

const opensList = (line: string): boolean => /^\s*users\s*[:=]?\s*\[\s*(#.*)?$/.test(line);

const roleOf = ({ subscriber }: Flags): string => (subscriber ? 'subscriber' : 'worker');

const nameOn = (line: string, role: string): string | undefined =>
  new RegExp(`^\\s*\\{ user: "${role}\\.([^"]+)".*\\},?\\s*$`).exec(line)?.[1];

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

export function addCredentials(name: string, flags: Flags): void {
  const role = roleOf(flags);
  const [fault] = variables.TORPOR_WORKER_NAME.form.safeParse(name).error?.issues ?? [];
  if (fault) throw badInput(`That is no name of a ${role}: ${fault.message}.`);
  const password = newSecret();
  const entry = (flags.subscriber ? subscriberUserEntry : workerUserEntry)(name, password);
  edit(flags.file, (lines) => {
    const others = lines.filter((line) => nameOn(line, role) !== name);
    if (others.length < lines.length && !flags.replace)
      throw badInput(`The ${role} "${name}" has credentials already. --replace gives it a new password.`);
    return others.toSpliced(others.findIndex(opensList) + 1, 0, `  ${entry}`);
  });
  process.stdout.write(`${password}\n`);
  const what = flags.subscriber
    ? `password of the NATS user "subscriber.${name}"`
    : `TORPOR_NATS_PASSWORD of the worker "${name}"`;
  remark(`That is the ${what}. ${nextStep}`);
}

export function removeCredentials(name: string, flags: Flags): void {
  const role = roleOf(flags);
  edit(flags.file, (lines) => {
    const others = lines.filter((line) => nameOn(line, role) !== name);
    if (others.length < lines.length) return others;
    throw badInput(
      `${flags.file} has no ${role} "${name}". "torpor credentials list" names those that it has.`,
    );
  });
  remark(`Removed the ${role} "${name}". ${nextStep}`);
  if (flags.subscriber) remark(`Delete its consumer, subscriber-${name}, too: that holds history back.`);
}

export function listCredentials(flags: Flags): void {
  const names = readLines(flags.file).flatMap((line) => nameOn(line, roleOf(flags)) ?? []);
  for (const name of names.sort()) process.stdout.write(`${name}\n`);
}
