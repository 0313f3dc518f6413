import { setImmediate as nextTurn } from 'node:timers/promises';
import { Shares } from './shares.js';

it("leaves room beside one tenant's slow work, and keeps to the limit of all", async () => {
  const shares = new Shares({ all: 3, each: 2 });
  const started: string[] = [];
  let end = () => {};
  const ended = new Promise<void>((resolve) => (end = resolve));
  const runs = ['hog', 'hog', 'hog', 'hog', 'shop', 'zoo'].map((tenant) =>
    shares.run(tenant, () => {
      started.push(tenant);
      return ended;
    }),
  );
  await nextTurn();
  expect(started).toEqual(['hog', 'hog', 'shop']);
  end();
  await Promise.all(runs);
  expect(started).toHaveLength(6);
});
