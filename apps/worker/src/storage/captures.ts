import { mkdir, open, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { backoff } from '#concurrency';
import type { Identity } from '#domain';
import { messageOf, TorporError } from '#errors';
import { removeTree, syncDirectory, syncTree } from '#file-trees';
import { Background, Bus } from '#messaging';
import { LifecycleService, type SnapshotContentScope } from '#protocol';
import { Survey } from '#snapshots';
import { loggerFor } from '#telemetry';
import { WorkerConfig } from '../worker-config.js';
import { checkpointTree, type LocalState, type Provenance } from './saved-state.js';
import { SnapshotCache } from './snapshot-cache.js';

type Description = {
  id: string;
  actor: Identity;
  epoch: number;
  scope: SnapshotContentScope;
  provenance: Provenance;
  /** Why it lacks the memory that was wanted. */
  memoryFailure?: string;
  /** How its actor passed its disk limit, if it was stopped for that. */
  diskExcess?: string;
  keepsConnections?: boolean;
  keepsOutbound?: boolean;
};

export type Capture = Description &
  LocalState & {
    /** The snapshot that was last made of it. */
    upload?: { snapshotId: string; bytes: number };
    /** Of its memory, begun for its first upload. */
    survey?: Survey;
    /** Aborts when it is discarded. */
    discarded: AbortController;
    users: Set<Promise<unknown>>;
    reviews: number;
    reviewAt: number;
  };

const log = loggerFor('worker');
const descriptionFile = 'capture.json';
const formatVersion = 1;
const firstReviewMs = 500;

/**
 * Saved states on this disk that may be an actor's only copy. One is dropped only on the log's word that
 * its actor no longer needs it, since a worker cannot know whether its answer to a call was recorded.
 */
@Injectable()
export class Captures implements OnModuleInit {
  private readonly byId = new Map<string, Capture>();

  constructor(
    private readonly config: WorkerConfig,
    private readonly cache: SnapshotCache,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  async onModuleInit(): Promise<void> {
    await mkdir(this.config.path('captures'), { recursive: true });
    // The last process may have died between moving a capture in and syncing that.
    await syncDirectory(this.config.path('captures'));
    for (const id of await readdir(this.config.path('captures'))) {
      await this.load(id).catch((err: unknown) =>
        log.warn(
          { err },
          `${this.config.path('captures', id)} cannot be read, and is left alone: ${messageOf(err)}`,
        ),
      );
    }
    this.background.every('The review of captures', firstReviewMs, async () => {
      for (const capture of this.all()) if (capture.reviewAt <= performance.now()) await this.review(capture);
    });
  }

  all(): Capture[] {
    return [...this.byId.values()];
  }

  has(id: string): boolean {
    return this.byId.has(id);
  }

  /** What a capture holds. Undefined if there is no such capture. */
  contentOf(id: string): Omit<Description, 'id' | 'actor' | 'epoch' | 'provenance'> | undefined {
    const capture = this.byId.get(id);
    return (
      capture && {
        scope: capture.scope,
        memoryFailure: capture.memoryFailure,
        diskExcess: capture.diskExcess,
        keepsConnections: capture.keepsConnections,
        keepsOutbound: capture.keepsOutbound,
      }
    );
  }

  /**
   * Makes a frozen actor's directory a capture. Once this resolves, it survives a power cut. Memory that is to
   * be stored is hashed meanwhile, since a sync leaves the CPU idle.
   */
  async keep(directory: string, description: Description, storesMemory: boolean): Promise<void> {
    const discarded = new AbortController();
    const survey = new Survey(discarded.signal);
    // The upload gets the failure, and its next attempt reads afresh.
    if (storesMemory) survey.of(checkpointTree, join(directory, checkpointTree)).catch(() => {});
    await this.moveIn(directory, description).catch((error: unknown) => {
      discarded.abort();
      throw error;
    });
    this.track(description, { discarded, survey });
  }

  async use<Result>(id: string, use: (capture: Capture) => Promise<Result>): Promise<Result> {
    const capture = this.byId.get(id);
    if (!capture) {
      const message = `its pause snapshot is no longer on the disk of the worker "${this.config.name}".`;
      throw new TorporError({ code: 'DATA_LOSS', reason: 'CAPTURE_MISSING', message });
    }
    const work = use(capture);
    capture.users.add(work);
    return work.finally(() => {
      capture.users.delete(work);
      // What it was used for has probably made it needless.
      Object.assign(capture, { reviews: 0, reviewAt: performance.now() + firstReviewMs });
    });
  }

  /** Hands the capture of a committed snapshot, if it is here, to the cache. */
  promote(snapshotId: string): void {
    const capture = this.all().find(({ upload }) => upload?.snapshotId === snapshotId);
    if (!capture?.upload) return;
    this.byId.delete(capture.id);
    this.cache.adopt(snapshotId, capture, capture.upload.bytes);
  }

  forgetUploads(snapshotIds: string[]): void {
    for (const capture of this.all()) {
      if (capture.upload && snapshotIds.includes(capture.upload.snapshotId)) capture.upload = undefined;
    }
  }

  async discardUpTo(uid: string, epoch: number): Promise<void> {
    for (const capture of this.all())
      if (capture.actor.uid === uid && capture.epoch <= epoch) await this.discard(capture);
  }

  async reviewAll(): Promise<void> {
    for (const capture of this.all()) await this.review(capture);
  }

  private async moveIn(directory: string, description: Description): Promise<void> {
    await writeFile(
      join(directory, descriptionFile),
      JSON.stringify({ version: formatVersion, ...description }),
    );
    await syncTree(directory);
    const parent = await open(this.config.path('captures'));
    try {
      await rename(directory, this.config.path('captures', description.id));
      await parent.sync();
    } finally {
      await parent.close();
    }
  }

  private async review(capture: Capture): Promise<void> {
    capture.reviewAt = performance.now() + backoff(++capture.reviews, firstReviewMs, 60_000);
    const question = { actor: capture.actor, captureId: capture.id };
    const { needed } = await this.bus.call(LifecycleService.method.checkCapture, question, {
      signal: this.background.signal,
    });
    if (needed || !this.has(capture.id)) return;
    if (capture.upload) this.promote(capture.upload.snapshotId);
    else await this.discard(capture);
  }

  private async discard(capture: Capture): Promise<void> {
    if (!this.byId.delete(capture.id)) return;
    capture.discarded.abort();
    // So that no upload writes to the store after the collector has looked.
    await Promise.allSettled(capture.users);
    // By way of the cache's directory, which is emptied at start, so that no half-removed capture is left.
    const doomed = this.config.path('cache', `discarded-${capture.id}`);
    await rename(capture.directory, doomed);
    await removeTree(doomed);
  }

  private async load(id: string): Promise<void> {
    const { version, ...description } = JSON.parse(
      await readFile(this.config.path('captures', id, descriptionFile), 'utf8'),
    );
    if (version !== formatVersion) throw new Error(`its format version is ${version}`);
    this.track(description, { discarded: new AbortController() });
  }

  private track(description: Description, work: Pick<Capture, 'discarded' | 'survey'>): void {
    this.byId.set(description.id, {
      ...description,
      directory: this.config.path('captures', description.id),
      ...work,
      users: new Set(),
      reviews: 0,
      reviewAt: performance.now() + firstReviewMs,
    });
  }
}
