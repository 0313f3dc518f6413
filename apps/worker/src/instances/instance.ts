import { SingleFlight } from '#concurrency';
import { type Booking, type Identity, present } from '#domain';
import type { Failure } from '#errors';
import { removeTree, type TreeSize } from '#file-trees';
import type { IdlePolicy, SnapshotContentScope } from '#protocol';
import type { Sandbox } from '#sandbox';
import { OpenConnections } from '../connections/open-connections.js';
import { noFiles } from '../storage/disk-limit.js';
import type { Provenance } from '../storage/saved-state.js';
import type { Payer } from '../usage/tally.js';
import type { MountedVolume } from '../volumes/mounted-volume.js';
import type { WorkerConfig } from '../worker-config.js';
import { Activity } from './activity.js';
import { noteMountedPaths } from './mounted-files.js';

/** An actor in one of its epochs. */
export type Placed = { actor: Identity; epoch: number };

export type Crash = { reason: string; message: string; exitCode?: number; lastOutput?: string };

/** How a start or a capture turned out. A success has neither a refusal nor a crash. */
export type Verdict = { refusal?: Failure; crash?: Crash; scope?: SnapshotContentScope };

/** Why an actor was stopped for its use of the disk, what its files then weighed, and whether its memory may be saved. */
export type DiskStop = { excess: string; weight: number; keepsMemory: boolean };

const rememberedVerdicts = 64;

/** The machine's monotonic clock, which all its processes share. */
export const machineMs = (): number => Number(process.hrtime.bigint() / 1_000_000n);

export const instanceDirectory = (config: WorkerConfig, { uid }: Identity, epoch: number): string =>
  config.path('actors', `${uid}-${epoch}`);

/** One epoch of one actor on this worker. */
export class Instance {
  phase: 'starting' | 'running' | 'capturing' | 'ending' = 'starting';
  sandbox: Sandbox | undefined;
  provenance: Provenance | undefined;
  payer: Payer | undefined;
  frozen = false;
  /** Whether the save under way is one after which it runs on. */
  isBeingCheckpointed = false;
  runningSince = 0;
  /** The durable directories that it started with. */
  initialFiles: TreeSize = noFiles;
  volumes: MountedVolume[] = [];
  diskStop: DiskStop | undefined;
  /** By `machineMs`, so that it means the same to the process that adopts the sandbox. */
  wokeAt = machineMs();
  readonly activity = new Activity();
  connections: OpenConnections = new OpenConnections(this);
  /** The verdicts of the latest calls, by their names. */
  readonly settled = new Map<string, Verdict>();
  /** Called when something has changed that an adopter must know. */
  onChange = (): void => {};

  private readonly stopping = new AbortController();
  /** Aborts when the instance is to end. */
  readonly signal: AbortSignal = this.stopping.signal;

  private readonly deciding = new SingleFlight<Verdict>();
  private work: Promise<unknown> = Promise.resolve();
  private freezing: Promise<void> = Promise.resolve();

  constructor(
    readonly actor: Identity,
    readonly epoch: number,
    /** Its durable directories lie here. A capture is this directory, completed and renamed. */
    readonly directory: string,
    readonly booking: Booking,
    public policy: IdlePolicy,
  ) {}

  get awakeMs(): number {
    return machineMs() - this.wokeAt;
  }

  /** A call that is repeated, however late, gets the first one's verdict and has no effect of its own. */
  once(name: string, decide: () => Promise<Verdict>): Promise<Verdict> {
    const earlier = this.settled.get(name);
    if (earlier) return Promise.resolve(earlier);
    return this.deciding.run(name, async () => {
      const verdict = await decide();
      this.settled.set(name, verdict);
      if (this.settled.size > rememberedVerdicts)
        this.settled.delete(present(this.settled.keys().next().value));
      this.onChange();
      return verdict;
    });
  }

  /** Runs work that `dispose` must wait for, because it makes sandboxes or files. */
  occupy<Result>(work: Promise<Result>): Promise<Result> {
    this.work = work.catch(() => {});
    return work;
  }

  adopt(policy: IdlePolicy): void {
    const templateIsCurrent =
      policy.templateVersion === 0n || policy.templateVersion >= this.policy.templateVersion;
    const isOlder =
      policy.actorVersion < this.policy.actorVersion || policy.atespaceVersion < this.policy.atespaceVersion;
    if (isOlder || !templateIsCurrent) return;
    this.policy = policy;
    this.onChange();
  }

  /** Thaws it, and starts its idle time anew. */
  rouse(): Promise<void> {
    this.activity.touch();
    return this.setFrozen(false);
  }

  /** Freezes it for good. */
  stopForDisk(stop: DiskStop): Promise<void> {
    this.diskStop = stop;
    return this.setFrozen(true);
  }

  setFrozen(frozen: boolean): Promise<void> {
    if (frozen === this.frozen || (this.diskStop && !frozen)) return this.freezing;
    this.frozen = frozen;
    const sandbox = present(this.sandbox);
    this.freezing = this.freezing
      .catch(() => {})
      .then(() => (frozen ? sandbox.freeze() : sandbox.thaw()))
      .catch((error: unknown) => {
        // Its state is unknown, so the next request must try a thaw.
        this.frozen = true;
        throw error;
      });
    return this.freezing;
  }

  /** Its secrets and config maps lie here: beside its directory, so that no capture has them. */
  get filesDirectory(): string {
    return `${this.directory}-files`;
  }

  /** Leaves it frozen, whether it succeeds or not. */
  async checkpoint(directory: string): Promise<void> {
    this.frozen = true;
    await this.freezing.catch(() => {});
    await present(this.sandbox).checkpoint(directory, this.connections.forCheckpoint);
    await noteMountedPaths(this.filesDirectory, directory);
  }

  async dispose(): Promise<void> {
    this.phase = 'ending';
    this.stopping.abort();
    // Before the wait, to cut a probe or a checkpoint short; and after it, for a boot that was under way.
    await this.sandbox?.destroy();
    await this.work;
    await this.sandbox?.destroy();
    await removeTree(this.filesDirectory);
    await removeTree(this.directory);
  }
}
