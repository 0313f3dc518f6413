import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { given } from '#test-harness';
import {
  type ActorEvent,
  actorKind,
  answersComeTo,
  hasConnectionsOn,
  idlePolicyOf,
  keptConnectionsOf,
} from '../index.js';

const { FULL, DATA } = pb.SnapshotContentScope;

const template = (uid = 't1', onCommit = FULL) => ({
  metadata: { atespace: 'team', name: 't', uid },
  snapshotConfig: { onPause: FULL, onCommit },
});
const born = (onCommit = FULL) => [
  create(pb.ActorReservedSchema, {
    actor: { metadata: { atespace: 'team', name: 'bot', uid: 'u1' } },
    template: template('t1', onCommit),
    templateSettings: { keepConnections: { websockets: true, outbound: true } },
  }),
  create(pb.ActorCreatedSchema),
];
const resumeStarted = (epoch: number, name: string) =>
  create(pb.ActorResumeStartedSchema, {
    operationId: 'r',
    placement: { epoch, assignment: { worker: { name } } },
  });
const resumed = create(pb.ActorResumedSchema);
const paused = [
  ...born(),
  resumeStarted(1, 'w'),
  resumed,
  create(pb.ActorPauseStartedSchema, { operationId: 'p' }),
  create(pb.ActorPausedSchema, {
    capture: { id: 'p', scope: FULL, worker: 'w', keepsConnections: true, keepsOutbound: true },
  }),
];
const suspended = (scope = FULL) => [
  create(pb.ActorSuspendStartedSchema, { operationId: 's' }),
  create(pb.ActorSuspendedSchema, { snapshot: { id: 's', scope, templateUid: 't1' } }),
];
const after = (...history: ActorEvent[]) => given(actorKind, ...paused, ...history);

it.each([
  ['while it is paused', []],
  ['when its capture becomes a snapshot', suspended()],
  [
    'through a wake that is refused',
    [...suspended(), resumeStarted(2, 'v'), create(pb.ActorResumeAbortedSchema)],
  ],
])('connections stay with their capture %s', (_, history) => {
  const actor = after(...history);
  expect([keptConnectionsOf(actor)?.captureId, answersComeTo(actor)]).toEqual(['p', 'w']);
  expect([
    hasConnectionsOn(actor, 'w', 1),
    hasConnectionsOn(actor, 'w', 2),
    hasConnectionsOn(actor, 'v', 1),
  ]).toEqual([true, false, false]);
});

it.each([
  ['a wake', [...suspended(), resumeStarted(2, 'v'), resumed]],
  ['a revert', [create(pb.ActorRevertStartedSchema, { operationId: 'v' })]],
  ['a crash', [create(pb.ActorCrashedSchema, { crash: {} })]],
  ['a delete', [create(pb.ActorDeleteStartedSchema, { operationId: 'd' })]],
  ['a restart', [...suspended(), create(pb.ActorRestartRequestedSchema)]],
  ['a snapshot without memory', suspended(DATA)],
  [
    'a change of template',
    [...suspended(), create(pb.ActorTemplateChangedSchema, { template: template('t2') })],
  ],
])('none is left for a later wake after %s', (_, history) => {
  const actor = after(...history);
  expect([keptConnectionsOf(actor), hasConnectionsOn(actor, 'w', 1)]).toEqual([undefined, false]);
});

it('lets an actor opt out of each kind, and keeps none where memory is not saved', () => {
  const keeps = (...history: ActorEvent[]) => {
    const { keepsWebsockets, keepsOutbound } = idlePolicyOf(given(actorKind, ...history), undefined);
    return [keepsWebsockets, keepsOutbound];
  };
  const optOut = create(pb.ActorSettingsAppliedSchema, {
    settings: { keepConnections: { outbound: false } },
  });
  expect([keeps(...born()), keeps(...born(), optOut), keeps(...born(DATA))]).toEqual([
    [true, true],
    [true, false],
    [false, false],
  ]);
});
