import { hourMs } from '#domain';
import { Tally } from './tally.js';

const userOf = (uid: string) => ({
  payer: { name: 'shop', uid },
  actor: { atespace: 'shop', name: 'a', uid: 'a' },
});
const shop = userOf('u');
const readingsOf = (tally: Tally) => tally.unreported().map(({ reading }) => reading);

it('splits a stretch where an hour ends', () => {
  const tally = new Tally();
  tally.add(shop, hourMs + 500, { awakeMs: 2000, cpuMs: 101 });
  expect(readingsOf(tally)).toMatchObject([
    { time: { seconds: 0n }, lines: [{ awakeMs: 1500, cpuMs: 76 }] },
    { time: { seconds: 3600n }, lines: [{ awakeMs: 500, cpuMs: 25 }] },
  ]);
});

it('reports again a meter that grew while its reading was on the way', () => {
  const tally = new Tally();
  tally.add(shop, 1000, { awakeMs: 10, cpuMs: 1 });
  const [first] = tally.unreported();
  tally.add(shop, 2000, { awakeMs: 10, cpuMs: 1 });
  first.acknowledge();
  const [second] = tally.unreported();
  expect(second.reading).toMatchObject({ id: first.reading.id, lines: [{ awakeMs: 20, cpuMs: 2 }] });
  second.acknowledge();
  expect(readingsOf(tally)).toEqual([]);
});

it('opens another meter when one is full, and adds nothing to an inherited one', () => {
  const earlier = new Tally();
  earlier.add(shop, 1000, { awakeMs: 10, cpuMs: 0 });
  const tally = new Tally(readingsOf(earlier));
  for (let index = 0; index <= 100; index++) tally.add(userOf(`${index}`), 1000, { awakeMs: 1, cpuMs: 0 });
  expect(readingsOf(tally).map(({ lines }) => lines.length)).toEqual([1, 100, 1]);
});
