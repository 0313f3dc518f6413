import { EventEmitter, once } from 'node:events';
import { Batcher, SharedTurn } from './index.js';

it('shares a read within a turn, and never one that has begun', async () => {
  const [shared, events] = [new SharedTurn<number>(), new EventEmitter()];
  let reads = 0;
  async function read() {
    const value = ++reads;
    events.emit('begun');
    if (value === 1) await once(events, 'end');
    return value;
  }
  const early = [shared.run('a', read), shared.run('a', read)];
  await once(events, 'begun');
  expect(await Promise.all([shared.run('a', read), shared.run('b', read)])).toEqual([2, 3]);
  events.emit('end');
  expect(await Promise.all(early)).toEqual([1, 1]);
});

it('leaves for the next batch what comes during one, and fails only the batch that failed', async () => {
  const events = new EventEmitter();
  const batches: string[][] = [];
  const batcher = new Batcher<string>(async (items) => {
    batches.push([...items]);
    events.emit('begun');
    if (batches.length === 1) await once(events, 'end');
  }, 0);
  const first = batcher.add(['a']);
  await once(events, 'begun');
  const later = [batcher.add(['b']), batcher.add(['c', 'd'])];
  events.emit('error', new Error('It failed.'));
  await expect(first).rejects.toThrow('It failed.');
  await Promise.all(later);
  expect(batches).toEqual([['a'], ['b', 'c', 'd']]);
});
