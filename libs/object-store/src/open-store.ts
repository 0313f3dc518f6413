import { fileURLToPath } from 'node:url';
import { TorporError } from '#errors';
import { DirectoryStore } from './directory-store.js';
import type { ObjectStore } from './object-store.js';

export function openStore(url: string): ObjectStore {
  try {
    return new DirectoryStore(fileURLToPath(url));
  } catch {
    // The URL is left out, since one of another scheme may hold a password.
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_STORE_URL',
      message: 'The URL of the store must name a local directory, as in file:///var/lib/torpor/store.',
    });
  }
}
