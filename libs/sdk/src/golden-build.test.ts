import { awaitGoldenBuild } from './golden-build.js';

const template = { atespace: 'team', name: 'bot' };

/** Gives these in turn, and then stays at the last. */
function clientSaying(...statuses) {
  const next = () => (statuses.length > 1 ? statuses.shift() : statuses[0]);
  return { control: { getActorTemplate: async () => ({ status: { goldenSnapshotStatus: next() } }) } };
}

it.each([{ goldenTag: template }, { errorMessage: 'It exited.' }])(
  'waits for the ending %j',
  async (ending) => {
    const client = clientSaying(undefined, { errorMessage: '' }, ending);
    expect(await awaitGoldenBuild(client, template, 60_000)).toBe(ending);
  },
);

it('gives up on a build that goes on', async () => {
  expect(await awaitGoldenBuild(clientSaying({ errorMessage: '' }), template, 1)).toBeUndefined();
});
