import type { StreamInfo } from 'nats';
import { eventually } from '#test-harness';
import { LeaderCheck } from './leader-check.js';

const answer =
  (leader: string, heardSecondsAgo: number[], last = 10) =>
  async () =>
    ({
      config: { num_replicas: 3 },
      state: { last_seq: last },
      cluster: { leader, replicas: heardSecondsAgo.map((seconds) => ({ active: seconds * 1e9 })) },
    }) as StreamInfo;

it('believes a leader only while it hears a quorum', async () => {
  const check = new LeaderCheck();
  const start = performance.now();
  await check.confirm(answer('a', [0.5, 60]));
  expect([check.covers(start), check.covers(performance.now() + 4000)]).toEqual([true, false]);
  for (const heard of [
    [5, 60],
    [0, 0],
  ])
    await expect(check.confirm(answer('a', heard))).rejects.toThrow('no quorum');
  await expect(check.confirm(answer('', [0.5, 0.5]))).rejects.toThrow('no leader');
  expect(check.covers(start)).toBe(false);
});

it('waits for a new leader to catch up', async () => {
  const check = new LeaderCheck();
  await check.confirm(answer('a', [0.5, 0.5]));
  await expect(check.confirm(answer('b', [0.5, 0.5]))).rejects.toThrow('catching up');
  await eventually(() => check.confirm(answer('b', [0.5, 0.5])));
  check.saw(11);
  await expect(check.confirm(answer('b', [0.5, 0.5]))).rejects.toThrow('catching up');
});
