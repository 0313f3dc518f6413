import { fromJson, type JsonValue, toJson } from '@bufbuild/protobuf';
import { z } from 'zod';
import { present } from '#domain';
import { IdlePolicySchema } from '#protocol';
import { type Crash, Instance, type Verdict } from '../instances/instance.js';
import { noFiles, treeSize } from '../storage/disk-limit.js';
import type { Provenance } from '../storage/saved-state.js';
import { mountedVolume } from '../volumes/mounted-volume.js';

/** That of the lease's record, which stands for all the files beside it. */
export const formatVersion = 1;

const anObject = <Shape>(): z.ZodType<Shape, Shape> =>
  z.custom((value) => typeof value === 'object' && value !== null);

const placement = z.object({
  actor: z.object({ atespace: z.string(), name: z.string(), uid: z.string() }),
  epoch: z.int(),
});

/** `boot` tells this run of the machine from the next, in which files that were not synced may be stale. */
export const leaseRecord = z.object({ id: z.string(), address: z.string(), boot: z.string() });

export const instanceRecord = placement.extend({
  sandboxId: z.string().regex(/^\w+$/),
  booking: z.object({ cpuMillis: z.number(), memoryBytes: z.number() }),
  policy: anObject<JsonValue>().transform((json) => fromJson(IdlePolicySchema, json)),
  provenance: anObject<Provenance>(),
  wokeAt: z.number().optional(),
  initialFiles: treeSize.default(noFiles),
  volumes: z.array(mountedVolume).default([]),
  payer: z.object({ name: z.string(), uid: z.string() }).optional(),
  verdicts: z.array(z.tuple([z.string(), anObject<Verdict>()])),
});

/** A crash that the control plane has yet to hear of. */
export const crashRecord = placement.extend({ crash: anObject<Crash>() });

/** An actor's uid, and the last of its epochs that has ended here. */
export const endingRecord = z.tuple([z.string(), z.int()]);

export type LeaseRecord = z.infer<typeof leaseRecord>;
export type InstanceRecord = z.infer<typeof instanceRecord>;
export type CrashRecord = z.infer<typeof crashRecord>;

/** A refusal may be an Error, whose message JSON would leave out. */
const plain = ({ refusal, ...rest }: Verdict): Verdict => ({
  ...rest,
  refusal: refusal && { code: refusal.code, reason: refusal.reason, message: refusal.message },
});

export function recordOf(instance: Instance): z.input<typeof instanceRecord> {
  const { actor, epoch, sandbox, booking, policy, provenance, wokeAt, settled } = instance;
  return {
    actor,
    epoch,
    sandboxId: present(sandbox).id,
    booking,
    policy: toJson(IdlePolicySchema, policy),
    provenance: present(provenance),
    wokeAt,
    initialFiles: instance.initialFiles,
    volumes: instance.volumes,
    payer: instance.payer,
    verdicts: [...settled].map(([name, verdict]) => [name, plain(verdict)]),
  };
}

/** The instance that a record was made of, still without its sandbox. */
export function instanceOf(record: InstanceRecord, directory: string): Instance {
  const instance = new Instance(record.actor, record.epoch, directory, record.booking, record.policy);
  instance.phase = 'running';
  instance.provenance = record.provenance;
  instance.wokeAt = record.wokeAt ?? instance.wokeAt;
  instance.initialFiles = record.initialFiles;
  instance.volumes = record.volumes;
  instance.payer = record.payer;
  for (const [name, verdict] of record.verdicts) instance.settled.set(name, verdict);
  return instance;
}
