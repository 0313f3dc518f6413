import { RestoreTurns } from './restore-turns.js';

it('lets another atespace past a burst, and never restores an actor that ended while it waited', async () => {
  const turns = new RestoreTurns(2);
  const begun: string[] = [];
  const finish: Record<string, { resolve; reject }> = {};
  const restore = (atespace: string, name: string, signal = new AbortController().signal) =>
    turns.run({ actor: { atespace, name, uid: name }, signal }, () => {
      begun.push(name);
      return new Promise((resolve, reject) => {
        finish[name] = { resolve, reject };
      });
    });
  const [running, waiting] = [new AbortController(), new AbortController()];
  const first = restore('busy', 'first', running.signal);
  const ended = restore('busy', 'ended', waiting.signal);
  const last = restore('busy', 'last');
  const other = restore('quiet', 'other');
  expect(begun).toEqual(['first', 'other']);

  waiting.abort(new Error('deleted'));
  await expect(ended).rejects.toThrow('deleted');
  // Its sandbox must be waited for, so that it can be destroyed.
  running.abort();
  finish.first.resolve('sandbox');
  expect(await first).toBe('sandbox');
  finish.other.reject(new Error('damaged'));
  await expect(other).rejects.toThrow('damaged');
  finish.last.resolve('sandbox');
  await last;
  expect(begun).toEqual(['first', 'other', 'last']);
});
