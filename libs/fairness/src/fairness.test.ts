import { FairQueue, Turns } from './index.js';

describe('a full queue', () => {
  /** Who holds a place after these have come, each written as ATESPACE/ACTOR. */
  function holdersAfter(limit: number, arrivals: string) {
    const queue = new FairQueue(limit);
    const holders = new Map<number, string>();
    for (const [index, uid] of arrivals.split(' ').entries()) {
      if (queue.enter({ atespace: uid.slice(0, 1), uid }, () => holders.delete(index)))
        holders.set(index, uid);
    }
    return [...holders.values()].join(' ');
  }

  it.each([
    ['refuses more of the same', 'x/a x/a x/a x/a x/a', 'x/a x/a x/a x/a'],
    ['shares among actors', 'x/a x/a x/a x/a x/b x/b x/b x/a', 'x/a x/a x/b x/b'],
    ['shares among atespaces', 'x/a x/b x/c x/d y/a y/a y/a x/e', 'x/a x/b y/a y/a'],
    ["takes from an atespace's greediest actor", 'x/a x/a x/b x/c y/a', 'x/a x/b x/c y/a'],
    ['never takes the only place of an equal', 'x/a x/b x/c x/d x/e', 'x/a x/b x/c x/d'],
  ])('%s', (_, arrivals, holders) => expect(holdersAfter(4, arrivals)).toBe(holders));

  it('frees a place once, however often it is left', () => {
    const queue = new FairQueue(1);
    const enter = () => queue.enter({ atespace: 'x', uid: 'a' }, () => {});
    const leave = enter();
    leave?.();
    expect(enter()).toBeDefined();
    leave?.();
    expect(enter()).toBeUndefined();
  });
});

describe('turns', () => {
  function setUp(limit: number) {
    const turns = new Turns(limit);
    const running = new Map<string, () => void>();
    const add = (name: string) =>
      turns.add(name.slice(0, 1), () => new Promise((resolve) => running.set(name, resolve)));
    const end = async (name: string) => {
      running.get(name)?.();
      running.delete(name);
      await new Promise(setImmediate);
    };
    return { add, end, running: () => [...running.keys()].join(' ') };
  }

  it('are bounded, and a flood leaves some for others', () => {
    const { add, running } = setUp(4);
    for (const name of 'x1 x2 x3 x4 x5 y1 y2 z1 w1'.split(' ')) add(name);
    expect(running()).toBe('x1 x2 y1 z1');
  });

  it('go round the atespaces, and past a job that was withdrawn', async () => {
    const { add, end, running } = setUp(1);
    const [withdrawFirst, withdrawSecond] = ['x1', 'x2', 'x3', 'y1'].map(add);
    expect([withdrawFirst?.(), withdrawSecond?.()]).toEqual([false, true]);
    await end('x1');
    expect(running()).toBe('y1');
    await end('y1');
    expect(running()).toBe('x3');
  });
});
