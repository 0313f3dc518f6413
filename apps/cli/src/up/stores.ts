import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '#errors';
import { type ObjectStore, openStore, probeStore } from '#object-store';
import { writePrivateFile } from '#servers';
import { badInput } from '../bad-input.js';
import type { UpOptions } from './options.js';

/** The values of TORPOR_STORE_URL and TORPOR_EXTRA_STORES. */
export type Stores = { main: string; extra: string };

// These values are checked here, and not by Commander, whose refusals would print the password in a URL.
function opened(flag: string, url: string): ObjectStore {
  try {
    return openStore(url);
  } catch (error) {
    throw badInput(`${flag}: ${messageOf(error)}`);
  }
}

function openedExtras(entries: string[]): ObjectStore[] {
  const locations = new Set<string>();
  return entries.map((entry) => {
    const [, location, url] = /^([a-z][-a-z0-9+.]*:\/\/[^\s=?#@/][^\s=?#@]*)=(\S+)$/i.exec(entry) ?? [];
    if (!location || !url) {
      throw badInput(
        '--extra-store: Give LOCATION=URL without spaces, such as gs://archive=file:///mnt/archive.',
      );
    }
    const name = location.replace(/\/+$/, '');
    if (locations.has(name)) throw badInput(`--extra-store: Give "${location}" only once.`);
    locations.add(name);
    return opened(`--extra-store ${location}`, url);
  });
}

async function check(store: ObjectStore): Promise<void> {
  await probeStore(store);
  await store.list('probes/')[Symbol.asyncIterator]().next();
}

/** Without what may change while the store stays the same: the credentials and the endpoint. */
function locationOf(url: string): string {
  const { protocol, host, pathname } = new URL(url);
  return `${protocol}//${host}${pathname.replace(/\/$/, '')}`;
}

/** A start with the wrong store would find every sleeping actor's snapshot gone. */
function refuseChange(record: string, ownStore: string, url: string): void {
  if (existsSync(record)) {
    const earlier = readFileSync(record, 'utf8').trim();
    if (earlier === locationOf(url)) return;
    throw badInput(
      `This data directory keeps its snapshots in ${earlier}. Name that with --store or, ` +
        `once its objects are copied to the new store, delete ${record}.`,
    );
  }
  const isInUse = existsSync(ownStore) && readdirSync(ownStore).length > 0;
  if (isInUse && locationOf(url) !== locationOf(pathToFileURL(ownStore).href)) {
    throw badInput(
      `This data directory keeps its snapshots in ${ownStore}. Leave out --store, or first move its files to the new store.`,
    );
  }
}

/** Checks that each store that the operator named works. */
export async function settleStores(
  directory: string,
  options: Pick<UpOptions, 'store' | 'extraStore'>,
): Promise<Stores> {
  const extras = options.extraStore ?? process.env.TORPOR_EXTRA_STORES?.split(/\s+/).filter(Boolean) ?? [];
  const given = [...(options.store ? [opened('--store', options.store)] : []), ...openedExtras(extras)];
  const ownStore = join(directory, 'store');
  const record = join(directory, 'store-location');
  const main = options.store || pathToFileURL(ownStore).href;
  refuseChange(record, ownStore, main);

  for (const store of given) await check(store);
  if (options.store) writePrivateFile(record, `${locationOf(main)}\n`);
  else mkdirSync(ownStore, { recursive: true, mode: 0o700 });
  return { main, extra: extras.join(' ') };
}
