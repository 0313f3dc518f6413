import { create } from '@bufbuild/protobuf';
import { lifeOf } from '#domain';
import { TorporError } from '#errors';
import type { View } from '#event-store';
import type { Bus } from '#messaging';
import {
  ActorRecordSchema,
  ActorState,
  CompositionStateSchema,
  StackPhase,
  StackRecordSchema,
} from '#protocol';
import { Balancer, type Member } from './balancer.js';
import { RoleLoads } from './role-loads.js';
import { RoleTraffic } from './role-traffic.js';
import { seatsOfRole } from './seats.js';

function team({ size = 3, replicas = 1, replacing = [] as string[], startHooks = [] as string[] } = {}) {
  const stack = create(StackRecordSchema, {
    metadata: { atespace: 'a', name: 's', uid: 'u' },
    revisions: [{ spec: { replicas, composition: { startHooks }, roles: [{ name: 'r', replicas: size }] } }],
    replacements: replacing.map((name) => ({ member: { name } })),
    status: {},
  });
  const seats = seatsOfRole(stack, stack.revisions[0].spec.roles[0]);
  const actors = new Map(
    seats.map(({ name, replica, index }) => [
      name,
      create(ActorRecordSchema, {
        metadata: { name, uid: name },
        state: ActorState.SUSPENDED,
        stack: { uid: 'u', role: 'r', replica, index },
      }),
    ]),
  );
  const view = { find: async (_kind, { name }) => actors.get(name) } as View;
  const traffic = new RoleTraffic(new RoleLoads({} as Bus));
  const balancer = new Balancer(traffic);
  const pick = (key?: string, connect = async ({ seat }: Member) => seat.name) =>
    balancer.reach({ seats, key, view }, connect);
  async function picks(count: number, keyOf = (_turn: number): string | undefined => undefined) {
    const names = [];
    for (let turn = 0; turn < count; turn++) names.push(await pick(keyOf(turn)));
    return names;
  }
  return { stack, balancer, view, seats, actors, traffic, pick, picks };
}

const failingAt = (names: string[], reason: string) =>
  jest.fn(async ({ seat }: Member) => {
    if (names.includes(seat.name)) throw new TorporError({ code: 'UNAVAILABLE', reason, message: seat.name });
    return seat.name;
  });

it('takes turns over all replicas of the stack, also in a burst', async () => {
  const { pick } = team({ size: 2, replicas: 2 });
  const all = ['s-r-0', 's-r-1', 's-r1-r-0', 's-r1-r-1'];
  expect(await Promise.all(Array.from({ length: 8 }, () => pick()))).toEqual([...all, ...all]);
});

it('takes no turn for a request with a key, even an empty one', async () => {
  const names = await team({ size: 2 }).picks(8, (turn) => (turn % 2 ? undefined : ''));
  expect(names.filter((_, turn) => turn % 2)).toEqual(['s-r-0', 's-r-1', 's-r-0', 's-r-1']);
});

it('prefers the members with the fewest in flight, and spares one that is being replaced', async () => {
  const { seats, traffic, picks } = team({ size: 4, replacing: ['s-r-3'] });
  const end = traffic.begin(seats[0]);
  expect(await picks(4)).toEqual(['s-r-1', 's-r-2', 's-r-1', 's-r-2']);
  end();
  expect(await picks(1)).toEqual(['s-r-0']);
});

it.each([
  ['crashed', { state: ActorState.CRASHED }],
  ['being deleted', { state: ActorState.DELETING }],
  ['held', { hold: {} }],
  ['unconfirmed', { pending: true }],
  ['in no stack', { stack: undefined }],
  ['of an earlier stack of that name', { stack: { uid: 'old', role: 'r', replica: 0 } }],
])('passes over an actor that is %s', async (_, changes) => {
  const { actors, picks } = team();
  Object.assign(actors.get('s-r-1'), changes);
  expect(await picks(4)).toEqual(['s-r-0', 's-r-2', 's-r-0', 's-r-2']);
});

it('tries a crashed member if there is no other, and none if none exists', async () => {
  const { actors, pick } = team({ size: 1 });
  actors.get('s-r-0').state = ActorState.CRASHED;
  expect(await pick()).toBe('s-r-0');
  actors.clear();
  expect(await pick()).toBeUndefined();
});

it('chooses no member before its start-up hook has passed, but reaches it by its own name', async () => {
  const { stack, balancer, view, seats, actors, pick, picks } = team({ startHooks: ['r'] });
  expect(await pick()).toBeUndefined();
  const byName = { seats: [seats[0]], key: undefined, view, isByName: true };
  expect(await balancer.reach(byName, async ({ seat }) => seat.name)).toBe('s-r-0');
  stack.composition = create(CompositionStateSchema, { started: { 's-r-2': lifeOf(actors.get('s-r-2')) } });
  expect(await picks(2)).toEqual(['s-r-2', 's-r-2']);
});

it('spreads keys evenly, and moves only those of a member that comes or goes', async () => {
  const [before, grown] = [
    await team({ size: 4 }).picks(2000, String),
    await team({ size: 5 }).picks(2000, String),
  ];
  for (const name of new Set(grown))
    expect(Math.abs(grown.filter((each) => each === name).length - 400)).toBeLessThan(80);
  expect(new Set(grown.filter((name, key) => name !== before[key]))).toEqual(new Set(['s-r-4']));

  const { actors, picks } = team({ size: 5 });
  actors.get('s-r-4').state = ActorState.CRASHED;
  expect(await picks(2000, String)).toEqual(before);
});

it.each([
  ['PROGRESSING', 3],
  ['HALTED', 3],
  ['READY', 1],
])('has the members that a revision drops among its choices, when the stack is %s', (phase, count) => {
  const revisions = [1, 3, 5].map((replicas, age) => ({
    number: 3 - age,
    spec: { replicas: 1, roles: [{ name: 'r', replicas }] },
  }));
  const status = { phase: StackPhase[phase], rolledOutRevision: phase === 'READY' ? 3 : 2 };
  const stack = create(StackRecordSchema, { metadata: { name: 's' }, revisions, status });
  expect(seatsOfRole(stack, stack.revisions[0].spec.roles[0])).toHaveLength(count);
});

it('goes on to another member when one is out of reach, unless a key is there', async () => {
  const { pick } = team();
  expect(await pick(undefined, failingAt(['s-r-0'], 'PORT_CLOSED'))).toBe('s-r-1');
  const home = await pick('k');
  await expect(pick('k', failingAt([home], 'PORT_CLOSED'))).rejects.toThrow(home);
  expect(await pick('k', failingAt([home], 'ACTOR_CRASHED'))).not.toBe(home);
});

it.each([
  ['PORT_CLOSED', 3],
  ['TOKEN_MISSING', 1],
])('gives up on %s after %i members', async (reason, tries) => {
  const { seats, pick } = team({ size: 5 });
  const connect = failingAt(
    seats.map(({ name }) => name),
    reason,
  );
  await expect(pick(undefined, connect)).rejects.toThrow('s-r-0');
  expect(connect).toHaveBeenCalledTimes(tries);
});
