import { execFile } from 'node:child_process';
import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, TorporError } from '#errors';

const limits = { timeout: 60_000, maxBuffer: 16 * 1024 * 1024 };

export const unusableProgram = (program: string, problem: string, cause?: unknown): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'UNUSABLE_PROGRAM',
    message: `Cannot put the program ${JSON.stringify(program)} into an image: ${problem}.`,
    cause,
  });

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function locateProgram(program: string): string | undefined {
  const directories = program.includes('/')
    ? ['.']
    : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, program)).find(isExecutable);
}

export function findProgram(program: string): string {
  const isPath = program.includes('/');
  const found = locateProgram(program);
  if (found) return found;
  throw unusableProgram(
    program,
    `${isPath ? 'no executable file has that path' : 'it is not on PATH'}. Install it, or give its path`,
  );
}

/** Runs a program for what it prints, as lines. */
export async function ask(program: string, args: string[]): Promise<string[]> {
  try {
    const { stdout } = await promisify(execFile)(program, args, { ...limits, env: process.env });
    return stdout.trimEnd().split('\n');
  } catch (error) {
    throw unusableProgram(program, `it does not run on this machine (${messageOf(error).trim()})`, error);
  }
}

/** The words of a script's #! line; none for a compiled program. */
export async function interpreterOf(path: string): Promise<string[]> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(256), 0, 256, 0).finally(() => file.close());
  const head = buffer.toString('utf8', 0, bytesRead);
  if (head.startsWith('\x7fELF')) return [];
  const words = /^#!(.*)/.exec(head)?.[1]?.match(/\S+/g);
  if (words) return words;
  throw unusableProgram(path, 'it is neither a Linux program nor a script with a #! line');
}

/** The shared libraries of these files, the loader included. */
export async function librariesOf(paths: string[]): Promise<{ found: string[]; missing: string[] }> {
  const [first] = paths;
  if (first === undefined) return { found: [], missing: [] };
  const options = { ...limits, env: { ...process.env, LC_ALL: 'C', LD_PRELOAD: '' } };
  const real = paths.map((path) => realpathSync(path));
  const { stdout } = await promisify(execFile)('ldd', real, options).catch((error) => {
    // ldd exits with a failure for a static program, which needs nothing.
    if (typeof error.code === 'number') return error as { stdout: string };
    throw unusableProgram(first, `ldd cannot list its libraries (${messageOf(error)}). Install ldd`, error);
  });
  const matches = (pattern: RegExp): string[] => [
    ...new Set(Array.from(stdout.matchAll(pattern), (match) => match[1] ?? '')),
  ];
  return {
    found: matches(/^\s+(?:\S+ => )?(\/.*) \(0x[0-9a-f]+\)$/gm),
    missing: matches(/^\s+(\S+) => not found$/gm),
  };
}
