import { create } from '@bufbuild/protobuf';
import { InvokeActorRequestSchema } from '#protocol';
import { admit } from './admit.js';

const invokeWith = (name: string) =>
  admit(
    InvokeActorRequestSchema,
    create(InvokeActorRequestSchema, { actor: { atespace: 'shop', name: 'a' }, headers: { [name]: 'x' } }),
  );

it.each(['Torpor-Timer-Id', 'torpor_timer_id', 'Torpor.Timer.Id', 'torpor~timer-name'])(
  "refuses %s, which a program could take for a timer's header",
  (name) => expect(() => invokeWith(name)).toThrow("is Torpor's to set"),
);

it('takes a header that only resembles one', () => {
  expect(invokeWith('torpor.timers').headers).toEqual({ 'torpor.timers': 'x' });
});
