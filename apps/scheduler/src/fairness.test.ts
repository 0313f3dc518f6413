import { create } from '@bufbuild/protobuf';
import { EvictableSchema } from '#protocol';
import { Lines } from './lines.js';
import { chooseVictims } from './victims.js';

// Each name begins with its atespace.

describe('lines', () => {
  function setUp(limit: number, arrivals: string) {
    const lines = new Lines<{ atespace: string; uid: string }>(limit);
    const turnedAway: string[] = [];
    for (const uid of arrivals.split(' ')) {
      const turnAway = () => turnedAway.push(uid);
      if (!lines.join({ atespace: uid.slice(0, 1), uid }, turnAway)) turnAway();
    }
    return {
      lines,
      turnedAway,
      order: () =>
        lines
          .inTurn()
          .map(({ uid }) => uid)
          .join(' '),
    };
  }

  it('take turns, also when one is served at a time', () => {
    const { lines, order } = setUp(10, 'x1 x2 x3 y1 y2 z1');
    expect(order()).toBe('x1 y1 z1 x2 y2 x3');
    for (const first of lines.inTurn().slice(0, 1)) lines.served(first);
    expect(order()).toBe('y1 z1 x2 y2 x3');
  });

  it('give the newest place of a flood to another atespace', () => {
    const { order, turnedAway } = setUp(3, 'x1 x2 x3 x4 y1');
    expect([order(), turnedAway]).toEqual(['x1 y1 x2', ['x4', 'x3']]);
  });
});

describe('the victims of an eviction', () => {
  function victims(idleMs: Record<string, number>, waiters: string, waitedMs = 0) {
    const candidates = Object.entries(idleMs).map(([name, idleMs]) => ({
      ...create(EvictableSchema, { actor: { atespace: name.slice(0, 1), name }, idleMs }),
      worker: 'w',
    }));
    const held = new Map<string, number>();
    for (const [atespace = ''] of Object.keys(idleMs)) held.set(atespace, (held.get(atespace) ?? 0) + 1);
    const chosen = chooseVictims(candidates, { waiters: [...waiters], waitedMs, held });
    return chosen.map(({ actor }) => actor?.name).join(' ');
  }

  it('are the longest idle, one for each waiter', () =>
    expect(victims({ x1: 10, x2: 30, x3: 20 }, 'xx')).toBe('x2 x3'));

  it('are at work only after a wait', () =>
    expect([victims({ x1: 0 }, 'x'), victims({ x1: 0 }, 'x', 1500)]).toEqual(['', 'x1']));

  it('are not those in use of an atespace that has less than the flood', () =>
    expect(victims({ x1: 10, x2: 0, y1: 500 }, 'xxxxx', 5000)).toBe('x1 x2'));

  it('are those of any atespace once they have rested', () =>
    expect(victims({ x1: 10, x2: 10, y1: 60_000 }, 'x')).toBe('y1'));

  it('are taken from an atespace only until the shares are even', () =>
    expect(victims({ x1: 40, x2: 30, x3: 20, x4: 10 }, 'yyyy')).toBe('x1 x2'));
});
