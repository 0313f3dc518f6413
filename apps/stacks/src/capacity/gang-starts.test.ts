import { create } from '@bufbuild/protobuf';
import { ActorProblemSchema, ActorRecordSchema, StackRecordSchema } from '#protocol';
import { GangStarts } from './gang-starts.js';

const stack = create(StackRecordSchema, { metadata: { atespace: 'a', name: 's' } });

const squad = (role: string, depth: number, size: number) => ({
  ...{ description: `the role "${role}"`, minimum: 1, depth },
  members: Array.from({ length: size }, (_, index) =>
    create(ActorRecordSchema, { metadata: { name: `${role}-${index}`, uid: `${role}-${index}` } }),
  ),
});

/** The room is reserved for the first member of each role. */
function starting(broken: string[]) {
  const done: string[] = [];
  const crews = {
    squadsOf: async () => [squad('app', 1, 1), squad('db', 0, 3)],
    async resume(members) {
      const names = members.map(({ metadata }) => metadata.name);
      done.push(`resume ${names}`);
      const failure = { code: 'FAILED_PRECONDITION', reason: 'ACTOR_CRASHED', message: 'It fell.' };
      return names
        .filter((name) => broken.includes(name))
        .map((name) => create(ActorProblemSchema, { actor: { name }, failure }));
    },
  };
  const bus = {
    async call({ localName }, { actorUids }) {
      if (localName === 'releaseRoom') done.push(`release ${actorUids}`);
      return { actorUids: ['app-0', 'db-0'] };
    },
  };
  return { done, problems: new GangStarts(crews, bus, new AbortController()).start(stack, async () => {}) };
}

it('gives the room of a member that fails to another of its role, before the next role starts', async () => {
  const { done, problems } = starting(['db-0']);
  expect(await problems).toMatchObject([{ actor: { name: 'db-0' } }]);
  expect(done).toEqual([
    'resume db-0',
    'release db-0,db-1,db-2',
    'resume db-1',
    'resume app-0',
    'release app-0,db-0',
    'resume db-2',
  ]);
});

it('starts no later role and holds no room, once a role has no member left to try', async () => {
  const { done, problems } = starting(['db-0', 'db-1', 'db-2']);
  await expect(problems).rejects.toThrow(
    '0 of the 1 members that the role "db" needs have started. It fell.',
  );
  expect([done.includes('resume app-0'), done.at(-1)]).toEqual([false, 'release app-0,db-0']);
});
