import { join } from 'node:path';
import { present } from '#domain';
import { type Lab, type LabOptions, startLab } from '#lab';
import { connect, type TorporClient } from '#sdk';
import { Operations } from './clients/operations.js';
import { type Commit, historyVersion, type Rest } from './history/records.js';
import type { Recorder } from './history/run-directory.js';
import { Nemesis } from './nemesis/nemesis.js';
import { windUp } from './observation/ending.js';
import { readLog } from './observation/log-copy.js';
import { awaitRest } from './observation/rest.js';
import { deployProbe } from './probe-template.js';

export const cluster = { replicas: 2, workers: 3, slots: 2 };
/** Short, so that many faults can outlast it in little time. */
export const leaseMs = 6000;
const boundMs = 180_000;

export type TrialOptions = Pick<LabOptions, 'workerEnv' | 'split'> & {
  seed: number;
  recorder: Recorder;
  say(line: string): void;
};

/** A cluster with the probe on it, and the means to use it, hurt it and watch it, all on record. */
export class Trial {
  readonly api: TorporClient;
  readonly operations: Operations;
  readonly nemesis: Nemesis;

  private readonly recorder: Recorder;
  private readonly say: TrialOptions['say'];
  private log: Commit[] = [];

  private constructor(
    readonly lab: Lab,
    { recorder, say }: TrialOptions,
  ) {
    this.recorder = recorder;
    this.say = say;
    this.api = connect({ endpoint: present(lab.gateways[0]).grpc, token: lab.token, timeoutMs: 60_000 });
    this.operations = new Operations(lab, recorder);
    this.nemesis = new Nemesis(lab, recorder, say);
  }

  /** However the work ends, the event log is saved and the cluster removed. */
  static async conduct(options: TrialOptions, work: (trial: Trial) => Promise<void>): Promise<void> {
    const { seed, recorder, split, workerEnv } = options;
    recorder.add({ type: 'run', version: historyVersion, seed, boundMs });
    const lab = await startLab({
      ...cluster,
      split,
      serviceEnv: { TORPOR_LEASE_SECONDS: String(leaseMs / 1000) },
      workerEnv,
      logDirectory: join(recorder.directory, 'members'),
    });
    const trial = new Trial(lab, options);
    try {
      await deployProbe(trial.api, join(lab.directory, 'probe-image'));
      await work(trial);
    } finally {
      await trial.close();
    }
  }

  async storm(work: () => Promise<unknown>): Promise<void> {
    const start = Date.now();
    await work();
    this.recorder.add({ type: 'storm', start, end: Date.now() });
  }

  async rest(): Promise<Rest> {
    this.say('All is healed. Waiting for the cluster to settle');
    const { rest, log } = await awaitRest(this.lab, this.api, { boundMs, known: this.log, say: this.say });
    this.log = log;
    this.recorder.add(rest);
    this.recorder.saveLog(log);
    return rest;
  }

  async windUp(rest: Rest): Promise<void> {
    this.say('Reading and deleting everything');
    const { lab, api, operations } = this;
    const slots = cluster.workers * cluster.slots;
    this.recorder.add(await windUp({ lab, api, operations, slots, boundMs }, rest));
  }

  private async close(): Promise<void> {
    this.api.close();
    this.operations.close();
    try {
      // From its start, so that a message that was there at a rest and is lost since is missed.
      this.recorder.saveLog(await readLog(this.lab.urls.nats));
    } finally {
      await this.lab.stop();
    }
  }
}
