import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { ChildLog } from './child-log.js';

function openLog() {
  const directory = temporaryDirectory();
  const shown: string[] = [];
  return { directory, shown, log: new ChildLog(join(directory, 'child.log'), (text) => shown.push(text)) };
}

describe("a child's log", () => {
  it('stays within two files, and keeps the newest line', () => {
    const { directory, log } = openLog();
    for (let line = 0; line < 30; line++) log.write('x'.repeat(2 ** 20));
    log.write('newest');
    expect(readdirSync(directory)).toEqual(['child.log', 'child.log.1']);
    expect(statSync(`${log.path}.1`).size).toBeLessThan(9 * 2 ** 20);
    expect(readFileSync(log.path, 'utf8').slice(-7)).toBe('newest\n');
  });

  it('shows only warnings and errors', () => {
    const { shown, log } = openLog();
    log.write('not JSON');
    for (const level of ['info', 'warn', 'error']) log.write(JSON.stringify({ level, msg: 'a b' }));
    expect(shown).toEqual(['warn: a b', 'error: a b']);
  });

  it('cuts a flood of warnings short', () => {
    const { shown, log } = openLog();
    for (let line = 0; line < 100; line++) log.write(JSON.stringify({ level: 'warn', msg: 'again' }));
    expect(shown).toEqual([...Array(5).fill('warn: again'), `more warnings are in ${log.path}`]);
  });
});
