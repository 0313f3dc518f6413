import { Arrivals } from './arrivals.js';

test('counts a blob with those of its atespace that overlap it, and with no other', async () => {
  const arrivals = new Arrivals();
  const send = (atespace: string, bytes: number) => arrivals.during(atespace, async (count) => count(bytes));
  await arrivals.during('shop', async (count) => {
    expect([count(1), await send('shop', 10), await send('other', 100)]).toEqual([1, 11, 100]);
    expect([await send('shop', 20), count(1)]).toEqual([21, 32]);
  });
  expect(await send('shop', 5)).toBe(5);
});
