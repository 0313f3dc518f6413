import { create } from '@bufbuild/protobuf';
import { withCallContext } from '#messaging';
import { ActorRecordSchema, ActorState, ExecService } from '#protocol';
import { Doors } from './doors.js';

const place = { actor: { atespace: 'shop', name: 'alice' }, container: '' };
const running = (epoch: number) => ({ state: ActorState.RUNNING, epoch, placement: { epoch } });
const rewound = { timeline: { lastRewind: { requestId: 'first' } } };

/** An actor whose wake gives it the epoch 5. */
function site(initially: object = { state: ActorState.SUSPENDED, epoch: 4 }) {
  let state = initially;
  const resources = {
    get: async () =>
      create(ActorRecordSchema, {
        metadata: place.actor,
        template: { containers: [{ name: 'app' }] },
        ...state,
      }),
  };
  const connector = {
    connect: async (_, wait) => Object.assign(wait, { epoch: 5 }),
    open: async () => 'reopened',
  };
  const doors = new Doors(resources as never, connector as never);
  return {
    become(next: object) {
      state = next;
    },
    call(principal = 'user:a', stream = new AbortController()) {
      const call = { method: ExecService.method.runCommand, principal, stream, signal: stream.signal };
      return withCallContext(call, () => doors.one('commands', place));
    },
  };
}

test.each([
  ['reopened', undefined, running(5)],
  ['ACTOR_ASLEEP', undefined, { state: ActorState.SUSPENDING, epoch: 5 }],
  ['ACTOR_ASLEEP', undefined, running(6)],
  ['ACTOR_STOPPED', undefined, { state: ActorState.CRASHED, epoch: 5 }],
  [
    'ACTOR_REWOUND',
    undefined,
    { state: ActorState.SUSPENDING, epoch: 5, operation: { rewind: { requestId: 'first' } } },
  ],
  ['ACTOR_REWOUND', undefined, { ...running(6), ...rewound }],
  ['ACTOR_ASLEEP', { operation: { rewind: { requestId: 'first' } } }, { ...running(6), ...rewound }],
])('a lost stream goes on only in the run that it began in: %s (%#)', async (outcome, before, after) => {
  const { become, call } = site(before);
  const door = await call();
  await door.open();
  become(after);
  expect(await door.reopen().catch(({ reason }) => reason)).toBe(outcome);
});

test("one caller's lasting calls are bounded, and leave room for another's", async () => {
  const { call } = site();
  const greedy = Array.from({ length: 4096 }, () => new AbortController());
  await Promise.all(greedy.map((stream) => call('user:greedy', stream)));
  await expect(call('user:greedy')).rejects.toMatchObject({ reason: 'TOO_MANY_CALLS' });
  const modest = new AbortController();
  await call('user:modest', modest);
  expect(greedy.flatMap(({ signal }) => signal.reason?.reason ?? [])).toEqual(['TOO_MANY_CALLS']);
  modest.abort();
  await expect(call('user:greedy')).resolves.toMatchObject({ container: 'app' });
});
