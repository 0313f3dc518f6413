import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { SleepCause, WakeCause } from '#protocol';
import {
  actors,
  allowanceOfWake,
  idlePolicyOf,
  limitsOf,
  maxAwakeOf,
  payerOf,
  recordStored,
  storedByActor,
} from '../index.js';

const atespaceWith = (quota: object, storedBytes = 0n, name = 'team') =>
  create(pb.AtespaceRecordSchema, { metadata: { name }, quota, storedBytes });
const actorWith = (fields: object, atespace = 'team') =>
  create(pb.ActorRecordSchema, {
    metadata: { atespace, name: 'bot', uid: 'u1' },
    template: { metadata: { atespace: 'team', name: 't', uid: 't1' } },
    ...fields,
  });

it("fills a quota's gaps from the defaults, takes 0 for a limit, and spares Torpor's own atespace", () => {
  const defaults = { actors: 10, runningActors: 2, storedBytes: '1Ki' };
  expect(limitsOf(atespaceWith({ actors: 0, maxAwake: '1h' }), defaults)).toEqual(
    create(pb.QuotaLimitsSchema, { actors: 0, runningActors: 2, storedBytes: 1024n, maxAwake: '1h' }),
  );
  expect(limitsOf(atespaceWith({}, 0n, 'ate-golden'), defaults)).toEqual(create(pb.QuotaLimitsSchema));
});

it("counts a golden build, and its snapshot, against the template's atespace", () => {
  const golden = { id: 'g', bytes: 5n };
  expect(payerOf(actorWith({}, 'ate-golden'))).toBe('team');
  expect([storedByActor(actorWith({ golden })), storedByActor(actorWith({ golden }, 'other'))]).toEqual([
    { g: 5 },
    {},
  ]);
});

describe('with a quota of 100 stored bytes', () => {
  const quota = { storedBytes: '100', runningActors: 5 };
  const limits = limitsOf(atespaceWith(quota), {});
  const saved = actorWith({ snapshot: { id: 's' } });
  const refused = 'QUOTA_STORED_BYTES';

  it.each([
    ['a request below it', saved, WakeCause.REQUEST, 99n, 5],
    ['a request at it', saved, WakeCause.REQUEST, 100n, refused],
    ['an answer at it', saved, WakeCause.CONNECTION, 100n, refused],
    ['a command, so that files can be deleted', saved, WakeCause.COMMAND, 199n, 1],
    ['a command at twice the quota', saved, WakeCause.COMMAND, 200n, refused],
    ['a command for an actor that has no files', actorWith({}), WakeCause.COMMAND, 100n, refused],
    ['a golden build', actorWith({ snapshot: {} }, 'ate-golden'), WakeCause.COMMAND, 100n, refused],
  ])('a wake by %s', (_story, actor, cause, stored, outcome) => {
    const wake = () => {
      try {
        return allowanceOfWake(actor, cause, atespaceWith(quota, stored), limits).running;
      } catch (error) {
        return (error as { reason: string }).reason;
      }
    };
    expect(wake()).toBe(outcome);
  });

  it('records a measurement only when it crosses a line', () => {
    const isRecorded = (before: bigint, now: bigint) =>
      recordStored(atespaceWith(quota, before), now, limits).length;
    expect([
      isRecorded(0n, 99n),
      isRecorded(0n, 100n),
      isRecorded(100n, 150n),
      isRecorded(150n, 200n),
      isRecorded(150n, 1n),
    ]).toEqual([0, 1, 0, 1, 1]);
  });
});

describe('maxAwake', () => {
  const templateWith = (maxAwake: string) =>
    create(pb.TemplateRecordSchema, { metadata: { uid: 't1' }, settings: { maxAwake } });

  it.each([
    ['is none unless set', 'team', '', '', '', ''],
    ["of an actor wins over its own atespace's template", 'team', '2h', '1h', '', '2h'],
    ["of an actor cannot lift that of another's template", 'other', 'never', '1h', '', '1h'],
    ["of an actor can shorten that of another's template", 'other', '90s', '1h', '', '90s'],
    ["cannot pass the quota's ceiling", 'team', '1d', '', '90m', '90m'],
    ["is the quota's ceiling unless set", 'team', '', '', '90m', '90m'],
    ['does not cut a golden build short', 'ate-golden', '', '1s', '1s', ''],
  ])('%s', (_story, atespace, own, inherited, maxAwake, expected) => {
    const actor = actorWith({ settings: { maxAwake: own } }, atespace);
    expect(maxAwakeOf(actor, templateWith(inherited), { maxAwake, version: 1n })).toBe(expected);
  });

  it('suspends an actor that is kept awake, unless the limit has been raised meanwhile', () => {
    const actor = actorWith({ state: pb.ActorState.RUNNING, epoch: 1, keptAwake: true });
    const command = { operationId: 'op', epoch: 1, cause: SleepCause.MAX_AWAKE, awakeMs: 60_000 };
    const eventsUnder = (maxAwake: string) =>
      actors.sleep(actor, { ...command, policy: idlePolicyOf(actor, templateWith(maxAwake)) }).length;
    expect(['1m', '2m', 'never'].map(eventsUnder)).toEqual([1, 0, 0]);
  });
});
