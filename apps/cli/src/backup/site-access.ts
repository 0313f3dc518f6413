import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { hasReason, messageOf } from '#errors';
import { Nats } from '#messaging';
import { type ObjectStore, openStore } from '#object-store';
import { defaultDataDirectory, readConnection } from '#sdk';
import { ManagedProcess, privateServer, reserveFreePort } from '#servers';
import { ensureToolchain } from '#toolchain';
import { badInput } from '../bad-input.js';
import { remark } from '../output/terminal.js';
import { lockDirectory } from '../up/directory-lock.js';
import { endLeftovers } from '../up/leftovers.js';

export type SiteFlags = {
  data?: string;
  natsUrl?: string;
  natsReplicas?: number;
  store?: string;
  extraStore?: string[];
  endpoint?: string;
  output?: 'table' | 'json' | 'yaml';
};

const urlOf = (place: string): string =>
  /^[a-z][-a-z0-9+.]*:\/\//i.test(place) ? place : pathToFileURL(resolve(place)).href;

/** Where a place that opens lies, without its credentials and options. */
function locationOf(place: string): string {
  const { protocol, host, pathname, searchParams } = new URL(urlOf(place));
  return `${searchParams.get('endpoint') ?? ''} ${protocol}//${host}${pathname.replace(/\/*$/, '/')}`;
}

/** Takes a URL or a path. A refusal does not quote it, since it may hold a password. */
export function openPlace(what: string, place: string): ObjectStore {
  if (place === '') throw badInput(`${what}: Give a directory or a URL.`);
  try {
    return openStore(urlOf(place));
  } catch (error) {
    throw badInput(`${what}: ${messageOf(error)}`);
  }
}

/** Undefined for a cluster. */
export const directoryOf = ({ data, natsUrl }: SiteFlags): string | undefined =>
  data || !natsUrl ? resolve(data || defaultDataDirectory()) : undefined;

/** Reaches the NATS and the stores of a cluster, or of a data directory whose Torpor runs or not. */
export class SiteAccess {
  readonly directory?: string;
  readonly stores = new Map<string, ObjectStore>();

  private readonly storeLocations: string[] = [];
  private nats?: Nats;
  private server?: ManagedProcess;
  private isLocked = false;

  constructor(private readonly flags: SiteFlags) {
    const { data, natsUrl, store, extraStore = process.env.TORPOR_EXTRA_STORES?.match(/\S+/g) ?? [] } = flags;
    if (!data && !natsUrl && (flags.endpoint || process.env.TORPOR_ENDPOINT))
      throw badInput(
        'This command does not go through the API. Name the installation with --nats-url and --store, or with --data.',
      );
    if (natsUrl && !natsUrl.split(',').every((url) => URL.canParse(url) && new URL(url).host))
      throw badInput('--nats-url: Give nats://[USER:PASSWORD@]HOST:PORT, or several with commas between.');
    this.directory = directoryOf(flags);
    const main = store || (this.directory && join(this.directory, 'store'));
    if (!main)
      throw badInput('With --nats-url, also give --store, or --data if the store is in a data directory.');
    this.stores.set('', openPlace('--store', main));
    this.storeLocations.push(locationOf(main));
    for (const entry of extraStore) {
      const [, location = '', url = ''] = /^([^\s=@]+?)\/*=(\S+)$/.exec(entry) ?? [];
      if (!location || this.stores.has(location))
        throw badInput('--extra-store: Give LOCATION=URL, once for each location.');
      this.stores.set(location, openPlace(`--extra-store ${location}`, url));
      this.storeLocations.push(locationOf(url));
    }
  }

  isInAStore(place: string): boolean {
    return this.storeLocations.some((store) => locationOf(place).startsWith(store));
  }

  /** Whether there is a NATS to look at without making one. */
  get hasNats(): boolean {
    return Boolean(
      this.flags.natsUrl ||
        this.directory === undefined ||
        existsSync(join(this.directory, 'nats')) ||
        readConnection(this.directory),
    );
  }

  /** Keeps Torpor from starting on the data directory until this process ends. Fails if it runs. */
  async lock(): Promise<void> {
    if (!this.directory || this.isLocked) return;
    lockDirectory(this.directory);
    this.isLocked = true;
    await endLeftovers(this.directory);
  }

  async connect(): Promise<Nats> {
    const { natsUrl, natsReplicas: replicas } = this.flags;
    if (this.nats) return this.nats;
    const { nats, caFile } = natsUrl
      ? { nats: natsUrl, caFile: undefined }
      : await this.ownNats(this.directory ?? '');
    this.nats = await Nats.connect(nats, { replicas, caFile, password: process.env.TORPOR_NATS_PASSWORD });
    return this.nats;
  }

  async close(): Promise<void> {
    await this.nats?.connection.close();
    await this.server?.stop();
  }

  private async ownNats(directory: string): Promise<{ nats: string; caFile?: string }> {
    try {
      await this.lock();
    } catch (error) {
      const running = hasReason(error, 'ALREADY_RUNNING') && readConnection(directory);
      if (running) return running;
      throw error;
    }
    const { natsServer: program } = await ensureToolchain({ only: ['natsServer'], onProgress: remark });
    const { port, release } = await reserveFreePort();
    const server = privateServer('nats', { program, port, directory: join(directory, 'nats') });
    this.server = new ManagedProcess(server.name, await server.prepare());
    await this.server.untilReady().finally(release);
    return { nats: server.url };
  }
}
