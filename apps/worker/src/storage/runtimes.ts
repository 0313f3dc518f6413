import { execFile } from 'node:child_process';
import { createReadStream, existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, rename } from 'node:fs/promises';
import { promisify } from 'node:util';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { digestHex, fetchBlob, fileDigest, hasBlob, type ObjectStore, putBlob } from '#object-store';
import type { Runtime } from '#sandbox';
import { theStore } from '#service-host';
import { WorkerConfig } from '../worker-config.js';
import type { Provenance } from './saved-state.js';

type RuntimeDigests = Pick<Provenance, 'runsc' | 'relay'>;

const executable = 0o755;

/** Keeps runsc and the relay by digest, here and in the store, so that an upgrade strands no sleeper. */
@Injectable()
export class Runtimes implements OnModuleInit {
  /** What a fresh boot uses. */
  current!: RuntimeDigests;

  private readonly transfers = new SingleFlight<void>();

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly config: WorkerConfig,
  ) {}

  async onModuleInit(): Promise<void> {
    const { runsc, relay } = this.config.runtime;
    await mkdir(this.config.path('runtimes'), { recursive: true });
    const { stdout } = await promisify(execFile)(runsc, ['--version'], { timeout: 30_000 });
    this.current = {
      runsc: { digest: await this.takeIn(runsc), version: stdout.split('\n')[0]?.split(' ').at(-1) ?? '' },
      relay: { digest: await this.takeIn(relay) },
    };
  }

  async locate({ runsc, relay }: RuntimeDigests): Promise<Runtime> {
    return { runsc: await this.fetch(runsc.digest), relay: await this.fetch(relay.digest) };
  }

  /** Makes sure that any worker can restore a snapshot that names these. */
  async publish({ runsc, relay }: RuntimeDigests): Promise<void> {
    for (const { digest } of [runsc, relay]) {
      await this.transfers.run(`put ${digest}`, async () => {
        if (!(await hasBlob(this.store, digest)))
          await putBlob(this.store, digest, createReadStream(this.pathOf(digest)));
      });
    }
  }

  private async fetch(digest: string): Promise<string> {
    const path = this.pathOf(digest);
    if (!existsSync(path))
      await this.transfers.run(`get ${digest}`, () => fetchBlob(this.store, digest, path, executable));
    return path;
  }

  /** Copies it, since the machine's own may be replaced while sandboxes still depend on it. */
  private async takeIn(source: string): Promise<string> {
    const digest = await fileDigest(source);
    const path = this.pathOf(digest);
    if (existsSync(path) && (await fileDigest(path)) === digest) return digest;
    await copyFile(source, `${path}.partial`);
    await chmod(`${path}.partial`, executable);
    await rename(`${path}.partial`, path);
    return digest;
  }

  private pathOf(digest: string): string {
    return this.config.path('runtimes', digestHex(digest));
  }
}
