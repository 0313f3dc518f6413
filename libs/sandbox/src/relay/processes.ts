import { constants } from 'node:os';
import { hasReason, TorporError } from '#errors';
import { capabilityMask } from '../capabilities.js';
import type { ContainerSpec, SandboxProcess, TerminalSize } from '../driver.js';
import { encodeNumber, FrameType, maxRequestBytes } from './frames.js';
import type { Opening, RelayLink } from './link.js';

export type SpawnRequest = Pick<ContainerSpec, 'args' | 'env' | 'cwd' | 'user' | 'capabilities'> & {
  terminal?: TerminalSize;
  createCwd?: boolean;
};

const notStarted = ({ args }: SpawnRequest, why: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'PROGRAM_NOT_STARTED',
    message: `Cannot start ${JSON.stringify(args[0] ?? '')} in the sandbox (${why}). Check the command and the image.`,
  });

const encodeSize = ({ rows, columns }: TerminalSize): Buffer =>
  Buffer.concat([encodeNumber(rows, 2), encodeNumber(columns, 2)]);

const encodeStrings = (strings: string[]): Buffer =>
  Buffer.concat([encodeNumber(strings.length, 4), Buffer.from(strings.map((text) => `${text}\0`).join(''))]);

export function encodeRequest(request: SpawnRequest): Buffer {
  const { args, env, cwd, user, terminal, createCwd } = request;
  if (args.length === 0) throw notStarted(request, 'the command is empty');
  if ([cwd, ...args, ...env].some((text) => text.includes('\0')))
    throw notStarted(request, 'an argument, variable or directory holds a NUL character');
  const capabilities = Buffer.alloc(8);
  capabilities.writeBigUInt64BE(capabilityMask(request.capabilities));
  const bytes = Buffer.concat([
    encodeNumber((terminal ? 1 : 0) | (createCwd ? 2 : 0), 1),
    encodeNumber(user.uid, 4),
    encodeNumber(user.gid, 4),
    capabilities,
    encodeSize(terminal ?? { rows: 0, columns: 0 }),
    Buffer.from(`${cwd}\0`),
    encodeStrings(args),
    encodeStrings(env),
  ]);
  if (bytes.length > maxRequestBytes) throw notStarted(request, 'its arguments and environment exceed 1 MiB');
  return bytes;
}

/** Attaches to standard error in the same tick as `opening` was sent, so that the two travel together. */
async function follow(link: RelayLink, opening: Opening, hasStderr: boolean): Promise<SandboxProcess> {
  const stdio = opening.stream;
  const exited = new Promise<number>((resolve, reject) => {
    stdio.once('exited', resolve);
    stdio.once('close', () => reject(stdio.errored ?? new Error('The process was let go of.')));
  });
  exited.catch(() => {});
  const stderr = hasStderr ? link.attach(stdio.id + 2, 'process') : undefined;
  stdio.once('close', () => stderr?.stream.destroy(stdio.errored ?? undefined));
  const stderrOpened = stderr?.opened.catch((error) => stdio.destroy(error));
  await opening.opened;
  await stderrOpened;
  return {
    stdio,
    stderr: stderr?.stream,
    exited,
    signal: (name, target) =>
      stdio.sendControl(FrameType.signal, Buffer.from([constants.signals[name], target === 'group' ? 1 : 0])),
    resize: (size) => stdio.sendControl(FrameType.resize, encodeSize(size)),
  };
}

export async function spawnProcess(
  link: RelayLink,
  request: SpawnRequest,
  reservedId?: number,
): Promise<SandboxProcess> {
  const bytes = encodeRequest(request);
  try {
    const opening = reservedId
      ? link.openReserved(reservedId, bytes)
      : link.open(FrameType.spawn, bytes, 'process');
    return await follow(link, opening, !request.terminal);
  } catch (error) {
    throw hasReason(error, 'STREAM_RESET') ? notStarted(request, error.message) : error;
  }
}

/** Takes up a process without a terminal that was started before a checkpoint. */
export const attachProcess = (link: RelayLink, id: number): Promise<SandboxProcess> =>
  follow(link, link.attach(id, 'process'), true);
