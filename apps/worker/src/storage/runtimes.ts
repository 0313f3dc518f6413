import { execFile } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { copyFile, mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { hasReason, messageOf, TorporError } from '#errors';
import { syncDirectory } from '#file-trees';
import {
  blobKey,
  digestHex,
  digestPattern,
  fetchBlob,
  fileDigest,
  hasBlob,
  type ObjectStore,
  putFileAsBlob,
  requireClaim,
} from '#object-store';
import type { Runtime } from '#sandbox';
import { sandboxConfigs, theStore } from '#service-host';
import { WorkerConfig } from '../worker-config.js';
import type { Evictable } from './disk-space.js';
import type { Provenance } from './saved-state.js';

type RuntimeDigests = Pick<Provenance, 'runsc' | 'relay'>;

const executable = 0o755;

/** Keeps runsc and the relay by digest, here and in the store, so that an upgrade strands no sleeper. */
@Injectable()
export class Runtimes implements OnModuleInit {
  private readonly byConfig = new Map<string, RuntimeDigests>();
  /** When each copy that this process has checked was last asked for. */
  private readonly checked = new Map<string, number>();
  private readonly transfers = new SingleFlight<void>();

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly config: WorkerConfig,
  ) {}

  async onModuleInit(): Promise<void> {
    await mkdir(this.config.path('runtimes'), { recursive: true });
    for (const name of await readdir(this.config.path('runtimes')))
      if (name.includes('.partial')) await rm(this.config.path('runtimes', name));
    const relay = { digest: await this.takeIn(this.config.runtime.relay) };
    for (const [name, { runsc = this.config.runtime.runsc }] of sandboxConfigs()) {
      const version = await versionOf(runsc, name);
      this.byConfig.set(name, { runsc: { digest: await this.takeIn(runsc), version }, relay });
    }
  }

  /**
   * Those that the store must keep for this worker: what fresh boots use, and any others on this disk.
   * A paused or running actor may depend on one of those, and no snapshot names it yet.
   */
  get digests(): string[] {
    const names = readdirSync(this.config.path('runtimes'));
    return [
      ...new Set([
        ...this.current(),
        ...names.map((name) => `sha256:${name}`).filter((digest) => digestPattern.test(digest)),
      ]),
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
          await putFileAsBlob(this.store, digest, this.pathOf(digest));
      });
    }
  }

  /** The next use checks each copy again. */
  distrust(): void {
    this.checked.clear();
  }

  evictables(inUse: Set<string>): Evictable[] {
    const current = this.current();
    return this.digests
      .filter((digest) => !current.includes(digest) && !inUse.has(digest))
      .map((digest) => ({
        lastUsed: this.checked.get(digest) ?? 0,
        evict: async () => {
          this.checked.delete(digest);
          rmSync(this.pathOf(digest), { force: true });
        },
      }));
  }

  private current(): string[] {
    return [...this.byConfig.values()].flatMap(({ runsc, relay }) => [runsc.digest, relay.digest]);
  }

  private async fetch(digest: string): Promise<string> {
    if (!this.checked.has(digest)) {
      await this.transfers.run(`get ${digest}`, async () => {
        if (!(await this.hasSoundCopy(digest))) await this.download(digest);
      });
    }
    this.checked.set(digest, performance.now());
    return this.pathOf(digest);
  }

  private async download(digest: string): Promise<void> {
    try {
      await fetchBlob(this.store, digest, this.pathOf(digest), executable);
    } catch (cause) {
      if (!hasReason(cause, 'OBJECT_NOT_FOUND')) throw cause;
      await requireClaim(this.store);
      const message = `the store lacks "${blobKey(digest)}", the runsc or relay that it needs. Restore it from a backup of the store, or boot the actor afresh with "torpor restart actor".`;
      throw new TorporError({ code: 'DATA_LOSS', reason: 'RUNTIME_MISSING', message, cause });
    }
  }

  private async hasSoundCopy(digest: string): Promise<boolean> {
    return (await fileDigest(this.pathOf(digest)).catch(() => undefined)) === digest;
  }

  /** Copies it, since the machine's own may be replaced while sandboxes and captures still depend on it. */
  private async takeIn(source: string): Promise<string> {
    const digest = await fileDigest(source);
    const path = this.pathOf(digest);
    if (!(await this.hasSoundCopy(digest))) {
      await copyFile(source, `${path}.partial`);
      const file = await open(`${path}.partial`);
      await file
        .chmod(executable)
        .then(() => file.sync())
        .finally(() => file.close());
      await rename(`${path}.partial`, path);
    }
    await syncDirectory(this.config.path('runtimes'));
    this.checked.set(digest, performance.now());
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
