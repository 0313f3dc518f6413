import { create } from '@bufbuild/protobuf';
import { actorKind } from '#domain';
import { withCallContext } from '#messaging';
import { ActorRecordSchema, MintStackJwtRequestSchema } from '#protocol';
import { StackTokensController } from './stack-tokens.controller.js';

const actor = { atespace: 'a', name: 's-db-0', uid: '5b1c1f0e-6f3e-4a7b-9c55-0d6f5a1e2b3c' };
const member = create(ActorRecordSchema, {
  metadata: actor,
  stack: { name: 's', uid: 'first', role: 'db' },
  placement: { epoch: 1, assignment: { worker: { name: 'w' } } },
});

function mintWhileStackIs(presentUid: string) {
  const controller = new StackTokensController(
    { find: async (kind, { uid }) => (kind === actorKind ? member : uid === presentUid ? {} : undefined) },
    { sign: async ({ sub }) => ({ jwt: sub }) },
    { record: async () => {} },
  );
  const request = create(MintStackJwtRequestSchema, { actor, epoch: 1, claims: { audience: ['billing'] } });
  return withCallContext({ principal: 'worker:w', worker: 'w' }, () => controller.mint(request));
}

it('vouches for no stack that a member has outlived', async () => {
  expect(await mintWhileStackIs('first')).toMatchObject({ stackJwt: 'atespaces:a:stacks:s' });
  await expect(mintWhileStackIs('second')).rejects.toMatchObject({ reason: 'NOT_IN_STACK' });
});
