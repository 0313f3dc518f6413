import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism, hostname, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { type Booking, resourcesOf } from '#domain';
import { replaceFileSync } from '#file-trees';
import {
  type IdlePolicy,
  type Worker,
  type WorkerResources,
  WorkerResourcesSchema,
  WorkerSchema,
} from '#protocol';
import type { Runtime } from '#sandbox';
import { readVariables } from '#service-host';
import { prepareDirectory } from './storage/directory-format.js';

type Folder =
  | 'sandboxes'
  | 'images'
  | 'runtimes'
  | 'actors'
  | 'volumes'
  | 'captures'
  | 'cache'
  | 'handover'
  | 'trust'
  | 'usage';

const mebibyte = 1024 * 1024;

@Injectable()
export class WorkerConfig {
  private readonly environment = readVariables(
    'TORPOR_WORKER_NAME',
    'TORPOR_WORKER_DIRECTORY',
    'TORPOR_WORKER_ADDRESS',
    'TORPOR_WORKER_PORT',
    'TORPOR_WORKER_SLOTS',
    'TORPOR_WORKER_SPARES',
    'TORPOR_WORKER_WAITING_ACTORS',
    'TORPOR_WORKER_CACHE_MIB',
    'TORPOR_WORKER_HEADROOM_MIB',
    'TORPOR_DISK_DEFAULT_MIB',
    'TORPOR_DISK_CEILING_MIB',
    'TORPOR_WORKER_ALLOW_UNLIMITED',
    'TORPOR_WORKER_POOL',
    'TORPOR_WORKER_LABELS',
    'TORPOR_WORKER_STOP_SECONDS',
    'TORPOR_RUNSC_TIMEOUT_SECONDS',
    'TORPOR_RUNSC',
    'TORPOR_RELAY',
  );

  readonly directory: string = resolve(this.environment.TORPOR_WORKER_DIRECTORY);

  readonly name: string = this.environment.TORPOR_WORKER_NAME;
  readonly ip: string = this.environment.TORPOR_WORKER_ADDRESS;
  /** 0 for any that is free. */
  readonly port: number = this.environment.TORPOR_WORKER_PORT;
  readonly slots: number = this.environment.TORPOR_WORKER_SLOTS;
  readonly spareSandboxes: number = this.environment.TORPOR_WORKER_SPARES;
  /** How many sleepers' outbound connections it holds. */
  readonly waitingActors: number = this.environment.TORPOR_WORKER_WAITING_ACTORS;
  readonly cacheBytes: number = this.environment.TORPOR_WORKER_CACHE_MIB * mebibyte;
  readonly headroomBytes: number = this.environment.TORPOR_WORKER_HEADROOM_MIB * mebibyte;
  readonly allowsUnlimited: boolean = this.environment.TORPOR_WORKER_ALLOW_UNLIMITED === 'true';
  /** How long a stopping worker tries to have its actors saved. */
  readonly stopMs: number = this.environment.TORPOR_WORKER_STOP_SECONDS * 1000;
  readonly runscTimeoutMs: number = this.environment.TORPOR_RUNSC_TIMEOUT_SECONDS * 1000;
  readonly runtime: Runtime = { runsc: this.environment.TORPOR_RUNSC, relay: this.environment.TORPOR_RELAY };
  readonly size: Booking = {
    cpuMillis: availableParallelism() * 1000,
    memoryBytes:
      Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / mebibyte) * mebibyte,
  };

  constructor() {
    prepareDirectory(this.directory);
  }

  path(folder: Folder, ...names: string[]): string {
    return join(this.directory, folder, ...names);
  }

  maxDiskFor({ maxDiskBytes }: IdlePolicy): number {
    const { TORPOR_DISK_DEFAULT_MIB: byDefault, TORPOR_DISK_CEILING_MIB: ceiling } = this.environment;
    return Math.min(maxDiskBytes ?? byDefault * mebibyte, ceiling * mebibyte);
  }

  capacity(): WorkerResources {
    return create(WorkerResourcesSchema, { actors: this.slots, resources: resourcesOf(this.size) });
  }

  description(): Worker {
    const host =
      hostname()
        .toLowerCase()
        .split('.')[0]
        ?.replace(/[^a-z0-9]+/g, '-')
        .replace(/^-|-$/g, '') || 'host';
    const labels = (this.environment.TORPOR_WORKER_LABELS?.split(',') ?? []).map((pair) => pair.split('='));
    return create(WorkerSchema, {
      metadata: { name: this.name },
      workerNamespace: 'torpor',
      workerPool: this.environment.TORPOR_WORKER_POOL,
      workerPod: this.name,
      workerPodUid: this.diskId(),
      // A node is where a pause snapshot can be restored, and workers on one host do not share theirs.
      nodeName: `${this.name}.${host}`,
      ip: this.ip,
      sandboxClass: 'gvisor',
      labels: { ...Object.fromEntries(labels), 'torpor/worker': this.name },
    });
  }

  /** Tells a worker that has restarted from another that was given the same name. */
  private diskId(): string {
    const file = join(this.directory, 'id');
    if (!existsSync(file)) replaceFileSync(file, randomUUID(), { flush: true });
    return readFileSync(file, 'utf8');
  }
}
