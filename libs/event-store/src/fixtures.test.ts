import { recordedLogs } from '#test-harness';
import { type LogEntry, Verification } from './index.js';

function mismatchesIn(entries: LogEntry[]) {
  const verification = new Verification();
  return entries.flatMap((entry) => verification.check(entry) ?? []);
}

describe.each(recordedLogs())('the recorded log $file', ({ entries }) => {
  it('loads, and folds to the states that it carries', () => {
    expect(entries.length).toBeGreaterThan(50);
    expect(mismatchesIn(entries)).toEqual([]);
  });

  it.each([
    ['in: epoch', { state: { epoch: 99 } }],
    ['uid', { uid: 'another' }],
    ['is unknown', { events: [{ type: 'ActorTeleported', data: {} }] }],
    ['newer Torpor', { schemaVersion: 2 }],
  ])('fails verification with "%s" once a message is altered', (problem, change) => {
    const victim = entries.findLast(({ data }) => data.toString().includes('"ActorResumed"')) as LogEntry;
    const commit = JSON.parse(victim.data.toString());
    const state = { ...commit.state, ...('state' in change && change.state) };
    const altered = { ...victim, data: Buffer.from(JSON.stringify({ ...commit, ...change, state })) };
    expect(mismatchesIn([...entries.slice(0, victim.sequence - 1), altered])).toMatchObject([
      { sequence: victim.sequence, problem: expect.stringContaining(problem) },
    ]);
  });
});
