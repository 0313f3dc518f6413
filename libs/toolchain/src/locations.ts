import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

/** The directory of Torpor's package.json, whether this runs from dist or from source. */
export function packageRoot(directory: string = __dirname): string {
  if (existsSync(join(directory, 'package.json'))) return directory;
  if (directory === dirname(directory)) throw new Error(`There is no package.json above ${__dirname}.`);
  return packageRoot(dirname(directory));
}

/** A uid that a container was given may have no home. */
function home(): string {
  try {
    return homedir();
  } catch {
    return '/';
  }
}

export const userCache = (): string => process.env.XDG_CACHE_HOME || join(home(), '.cache');

export const cacheDirectory = (): string => resolve(process.env.TORPOR_CACHE || join(userCache(), 'torpor'));
