import { execFile } from 'node:child_process';
import { createReadStream, existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, rename } from 'node:fs/promises';
import { promisify } from 'node:util';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { digestHex, fetchBlob, fileDigest, hasBlob, type ObjectStore, putBlob } from '#object-store';
import type { Runtime } from '#sandbox';
import { sandboxConfigs, theStore } from '#service-host';
import { WorkerConfig } from '../worker-config.js';
import type { Provenance } from './saved-state.js';

type RuntimeDigests = Pick<Provenance, 'runsc' | 'relay'>;

const executable = 0o755;

/** Keeps runsc and the relay by digest, here and in the store, so that an upgrade strands no sleeper. */
@Injectable()
export class Runtimes implements OnModuleInit {
  private readonly byConfig = new Map<string, RuntimeDigests>();
  private readonly transfers = new SingleFlight<void>();

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly config: WorkerConfig,
  ) {}

  async onModuleInit(): Promise<void> {
    await mkdir(this.config.path('runtimes'), { recursive: true });
    const relay = { digest: await this.takeIn(this.config.runtime.relay) };
    for (const [name, { runsc = this.config.runtime.runsc }] of sandboxConfigs()) {
      const version = await versionOf(runsc, name);
      this.byConfig.set(name, { runsc: { digest: await this.takeIn(runsc), version }, relay });
    }
  }

  /** Those of all the programs that fresh boots use. */
  get digests(): string[] {
    return [
      ...new Set([...this.byConfig.values()].flatMap(({ runsc, relay }) => [runsc.digest, relay.digest])),
    ];
  }

  /** What a fresh boot uses. */
  of(sandboxConfig: string): RuntimeDigests {
    const runtime = this.byConfig.get(sandboxConfig);
    if (runtime) return runtime;
    throw new TorporError({
      code: 'UNAVAILABLE',
      reason: 'SANDBOX_CONFIG_UNKNOWN',
      message: `the worker "${this.config.name}" has no sandbox config "${sandboxConfig}". Add it to TORPOR_SANDBOX_CONFIGS.`,
    });
  }

  async locate({ runsc, relay }: RuntimeDigests): Promise<Runtime> {
    return { runsc: await this.fetch(runsc.digest), relay: await this.fetch(relay.digest) };
  }

  /** Makes sure that any worker can restore a snapshot that names these. */
  async publish(digests: string[]): Promise<void> {
    for (const digest of digests) {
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

async function versionOf(runsc: string, sandboxConfig: string): Promise<string> {
  const printed = await promisify(execFile)(runsc, ['--version'], { timeout: 30_000 }).then(
    ({ stdout }) => stdout,
    messageOf,
  );
  const version = /^runsc version (\S+)/.exec(printed)?.[1];
  if (version) return version;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONFIGURATION',
    message: `The sandbox config ${sandboxConfig} names ${runsc}, which is not a runsc that runs (${printed.split('\n')[0]}).`,
  });
}
