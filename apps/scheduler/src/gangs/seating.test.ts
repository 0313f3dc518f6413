import fc from 'fast-check';
import { type Amount, seat } from './seating.js';

const amount = (slots: number, memory = 0): Amount => ({ slots, cpu: 0, memory });
const partyOf = (wanted: number, workers: string[], memory = 0, more = {}) => {
  const tiers = [workers];
  return {
    wanted,
    guests: Array.from({ length: wanted }, () => ({ needs: amount(1, memory), workers: tiers, ...more })),
  };
};
const rooms = (byName: Record<string, Amount>) => new Map(Object.entries(byName));

it('takes the worker that ran a member last, else the emptiest, and free room before any other', () => {
  const free = rooms({ a: amount(1), b: amount(3), c: amount(0) });
  const parties = [
    partyOf(1, ['a', 'b'], 0, { preferred: 'a' }),
    partyOf(4, ['a', 'b', 'c'], 0, { preferred: 'c' }),
  ];
  expect([...seat(parties, new Map([...free, ['c', amount(9)]]), free).values()].join('')).toBe('abbbc');
});

it('moves small members together to fit all', () => {
  const parties = [partyOf(2, ['a', 'b'], 1), partyOf(1, ['a', 'b'], 2)];
  expect(seat(parties, rooms({ a: amount(9, 2), b: amount(9, 2) })).size).toBe(3);
});

it('never overfills a worker, and where only slots count, seats all whenever that can be done', () => {
  const names = ['a', 'b', 'c', 'd'];
  const roles = fc.array(fc.tuple(fc.integer({ min: 1, max: 3 }), fc.subarray(names), fc.nat(2)), {
    maxLength: 5,
  });
  const sizes = fc.array(fc.tuple(fc.nat(4), fc.nat(4)), { minLength: 4, maxLength: 4 });
  const property = fc.property(roles, sizes, fc.boolean(), (wishes, offers, weighs) => {
    const room = new Map(names.map((name, index) => [name, amount(...offers[index])]));
    const parties = wishes.map(([count, workers, memory]) => partyOf(count, workers, weighs ? memory : 0));
    const seats = [...seat(parties, room)];
    for (const [guest, worker] of seats) expect(guest.workers[0]).toContain(worker);
    for (const [name, { slots, memory }] of room) {
      const here = seats.filter(([, worker]) => worker === name);
      expect(here.length).toBeLessThanOrEqual(slots);
      expect(here.reduce((sum, [guest]) => sum + guest.needs.memory, 0)).toBeLessThanOrEqual(memory);
    }
    if (weighs) return;
    // Hall's condition: no set of workers has fewer slots than there are guests who can go nowhere else.
    const guests = parties.flatMap((party) => party.guests);
    const sets = Array.from({ length: 16 }, (_, bits) => names.filter((_name, index) => bits & (1 << index)));
    const isPossible = sets.every(
      (set) =>
        guests.filter(({ workers }) => workers[0].every((name) => set.includes(name))).length <=
        set.reduce((sum, name) => sum + room.get(name).slots, 0),
    );
    expect(seats.length === guests.length).toBe(isPossible);
  });
  fc.assert(property, { seed: 8, numRuns: 1000 });
});
