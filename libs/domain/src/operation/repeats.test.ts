import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import { fold } from '../kind.js';
import { mayHaveHadIt, operations, showsItDone } from './index.js';

const commitsOf = {
  wake: ({ epoch }) => [
    [create(pb.ActorResumeStartedSchema, { placement: { epoch: epoch + 1, assignment: { worker: {} } } })],
    [create(pb.ActorResumedSchema)],
  ],
  suspend: () => [[create(pb.ActorSuspendStartedSchema)], [create(pb.ActorSuspendedSchema)]],
  restart: () => [[create(pb.ActorRestartRequestedSchema)], ...commitsOf.suspend()],
  abortedRestart: () => [
    [create(pb.ActorRestartRequestedSchema), create(pb.ActorSuspendStartedSchema)],
    [create(pb.ActorSuspendAbortedSchema)],
  ],
  revert: () => [[create(pb.ActorRevertStartedSchema)], [create(pb.ActorRevertedSchema)]],
};

it.each([
  ['restart', 'wake', 'restart wake', true],
  ['restart', 'wake suspend', 'restart wake suspend', true],
  ['restart', 'wake', 'abortedRestart suspend wake', false],
  ['restart', 'wake restart wake', 'suspend wake', false],
  ['restart', 'wake', 'revert wake', false],
  ['revert', 'wake', 'revert wake', true],
  ['revert', 'wake revert wake', 'suspend wake', false],
  ['suspend', 'wake', 'restart wake', false],
])(
  'a bulk %s, of an actor with "%s" before its batch and "%s" since, is done: %s',
  (verb, before, since, isDone) => {
    let actor = create(pb.ActorRecordSchema, { metadata: { uid: 'a' }, state: pb.ActorState.SUSPENDED });
    const commits = [];
    function live(story: string) {
      for (const step of story.split(' '))
        for (const events of commitsOf[step](actor)) {
          actor = fold(actorKind, actor, events, timestampNow());
          commits.push({ state: actor, events });
        }
    }
    live(before);
    const member = operations.memberOf(actor);
    live(since);
    const operation = create(pb.OperationRecordSchema, { spec: { action: { case: verb, value: {} } } });
    const shown = commits.some((commit) => showsItDone(operation, member, commit));
    expect(mayHaveHadIt(operation, member, actor) && shown).toBe(isDone);
  },
);
