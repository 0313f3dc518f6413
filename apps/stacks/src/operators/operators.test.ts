import { create } from '@bufbuild/protobuf';
import { memberPart } from '#domain';
import { TorporError } from '#errors';
import { actorListing } from '#projections';
import { ActorRecordSchema, StackAction } from '#protocol';
import { Inventory } from './inventory.js';
import { Operators } from './registry.js';

it('lists what a dead process had reserved as it turns out, once it has', async () => {
  const member = (name: string, pending: boolean) =>
    create(ActorRecordSchema, { metadata: { name }, pending });
  const reads = { made: [member('made', true), member('made', false)], undone: [member('undone', true)] };
  const inventory = new Inventory(
    { find: async (_kind, { name }) => reads[name].shift() },
    { all: async () => [member('made', true), member('undone', true)] },
  );
  const listed = await inventory.list(actorListing, { atespace: 'a', name: 's', uid: 's' }, []);
  expect([listed, reads]).toEqual([[member('made', false)], { made: [], undone: [] }]);
});

it('waits out a service that is away, but counts a member that cannot be saved against its step', async () => {
  const takeFailing = (reason: string) => {
    const update = () => Promise.reject(new TorporError({ code: 'UNAVAILABLE', reason, message: 'No.' }));
    const operators = new Operators([{ part: memberPart, update }], undefined, new AbortController());
    return operators.take([
      { action: StackAction.REPLACE, part: memberPart, name: 'm', wanted: {}, found: {} },
    ]);
  };
  await expect(takeFailing('SERVICE_UNAVAILABLE')).rejects.toThrow('No.');
  expect(await takeFailing('CHECKPOINT_FAILED')).toMatchObject({
    taken: [],
    failures: [{ message: 'Cannot replace the actor "m": No.' }],
  });
});
