import { z } from 'zod';

// What a run writes down. Every time is in milliseconds since 1970, by the one clock of the machine.

export const historyVersion = 1;

const strings = z.array(z.string());
const callIds = z.array(z.number());

const header = z.object({
  type: z.literal('run'),
  version: z.literal(historyVersion),
  seed: z.number(),
  /** How long after the faults stop a transitional state may last. */
  boundMs: z.number(),
});

export const answerSchema = z.object({
  uid: z.string(),
  /** One boot or restore of the probe. */
  copy: z.object({ id: z.string(), bornAt: z.number(), booted: z.boolean() }),
  /** When the probe made the answer. */
  at: z.number(),
  /** The calls that the copy knows, ending with this one. */
  memory: callIds,
  /** Those in its durable directory, if they differ. */
  file: callIds.optional(),
});

const operation = z.object({
  type: z.literal('operation'),
  id: z.number(),
  verb: z.enum([
    'call',
    'create',
    'clone',
    'resume',
    'suspend',
    'pause',
    'revert',
    'checkpoint',
    'rewind',
    'fork',
    'delete',
    'tag',
    'untag',
    'collect',
  ]),
  /** The tag for `tag` and `untag`, else the actor. */
  name: z.string(),
  /** The actor that is tagged or forked, the tag that is cloned, or the name of the point. */
  source: z.string().optional(),
  start: z.number(),
  end: z.number(),
  /** A refused call has not reached the actor. An unknown operation may take effect at any later time. */
  outcome: z.enum(['ok', 'refused', 'unknown']),
  reason: z.string().optional(),
  message: z.string().optional(),
  /** What an acknowledged command returned. */
  resource: z.object({ uid: z.string(), version: z.number() }).optional(),
  answer: answerSchema.optional(),
});

const fault = z.object({
  type: z.literal('fault'),
  kind: z.string(),
  members: strings,
  start: z.number(),
  /** When the healing began. */
  end: z.number(),
});

/** A member that ended though nothing had killed it. */
const casualty = z.object({ type: z.literal('casualty'), member: z.string(), noticedAt: z.number() });

/** A spell of faults and clients. */
const storm = z.object({ type: z.literal('storm'), start: z.number(), end: z.number() });

/** The wait after a storm, with every fault healed and no client, and how the cluster stood at its end. */
const rest = z.object({
  type: z.literal('rest'),
  start: z.number(),
  end: z.number(),
  /** The log's last message, both before and after the rest was seen. */
  sequence: z.number(),
  actors: z.array(
    z.object({ name: z.string(), uid: z.string(), state: z.string(), worker: z.string().optional() }),
  ),
  tags: z.array(z.object({ name: z.string(), uid: z.string() })),
  workers: z.array(z.object({ name: z.string(), usedSlots: z.number() })),
  /** From the machine's processes. The uid is absent if the sandbox's files are gone. */
  sandboxes: z.array(z.object({ id: z.string(), worker: z.string(), uid: z.string().optional() })),
  /** Every key in the store. */
  objects: strings,
  /** What `torpor status` does not find up. */
  unhealthy: strings,
  /** What `torpor check` reports. */
  mismatches: strings,
});

/** After the last rest, each actor and tag was read and deleted, and every slot was filled and emptied. */
const ending = z.object({
  type: z.literal('ending'),
  slots: z.number(),
  slotsFilled: z.number(),
  leftovers: z.object({ processes: strings, cgroups: strings, files: strings, objects: strings }),
});

/** The copy of the event log is newer than every record before this one. */
const logSaved = z.object({ type: z.literal('log saved') });

export const recordSchema = z.discriminatedUnion('type', [
  header,
  operation,
  fault,
  casualty,
  storm,
  rest,
  ending,
  logSaved,
]);

const snapshot = z.looseObject({ scope: z.string().optional(), objects: strings.optional() });

/** A message of the event log. Only what the checker reads is named; the rest is kept for people. */
export const commitSchema = z.looseObject({
  sequence: z.number(),
  /** When JetStream took it. */
  storedAt: z.number(),
  kind: z.string(),
  atespace: z.string(),
  name: z.string(),
  uid: z.string(),
  events: z.array(
    z.object({
      type: z.string(),
      data: z.looseObject({
        actor: z.looseObject({ sourceTag: z.looseObject({ name: z.string() }).optional() }).optional(),
        tag: z.looseObject({ sourceActor: z.looseObject({ name: z.string() }).optional() }).optional(),
        placement: z.looseObject({ epoch: z.number() }).optional(),
        capture: snapshot.optional(),
        snapshot: snapshot.optional(),
        crash: z.looseObject({ reason: z.string(), message: z.string().optional() }).optional(),
        automatic: z.boolean().optional(),
        id: z.string().optional(),
        point: z.union([z.string(), z.looseObject({ id: z.string() })]).optional(),
        sourceUid: z.string().optional(),
      }),
    }),
  ),
  state: z
    .looseObject({
      metadata: z.looseObject({ version: z.coerce.number().default(0) }),
      state: z.union([z.string(), z.number()]).optional(),
      pending: z.boolean().optional(),
      snapshot: snapshot.optional(),
    })
    .optional(),
});

export type HistoryRecord = z.infer<typeof recordSchema>;
export type Answer = z.infer<typeof answerSchema>;
export type Operation = z.infer<typeof operation>;
export type Verb = Operation['verb'];
export type Rest = z.infer<typeof rest>;
export type Ending = z.infer<typeof ending>;
export type Commit = z.infer<typeof commitSchema>;
export type LoggedEvent = Commit['events'][number];

/** All that the checker is given. */
export type Run = { history: HistoryRecord[]; log: Commit[] };

export const recordsOf = <Type extends HistoryRecord['type']>(
  { history }: Pick<Run, 'history'>,
  type: Type,
): Extract<HistoryRecord, { type: Type }>[] =>
  history.filter((record): record is Extract<HistoryRecord, { type: Type }> => record.type === type);

/** Where the run's actors and tags live. */
export const atespace = 'chaos';
