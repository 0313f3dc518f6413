import { createReadStream } from 'node:fs';
import { isSystemError, messageOf } from '#errors';
import { badInput } from './bad-input.js';

export const inputName = (path: string): string => (path === '-' ? 'standard input' : path);

/** Reads a file, or standard input for "-", and stops as soon as it is past the limit. */
export async function readInput(path: string, maxMiB: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  try {
    for await (const piece of path === '-' ? process.stdin : createReadStream(path)) {
      size += piece.length;
      if (size > maxMiB * 1024 * 1024) throw new Error(`it is larger than the limit of ${maxMiB} MiB`);
      pieces.push(piece);
    }
  } catch (error) {
    throw badInput(`Cannot read ${inputName(path)}: ${explain(error)}.`);
  }
  return Buffer.concat(pieces);
}

function explain(error: unknown): string {
  if (isSystemError(error, 'ENOENT')) return 'there is no such file';
  if (isSystemError(error, 'EISDIR')) return 'it is a folder. Name a file in it';
  return messageOf(error);
}
