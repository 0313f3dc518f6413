import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { prepareDirectory } from './directory-format.js';

it('marks a new directory, and takes it again', () => {
  const directory = join(temporaryDirectory(), 'worker');
  prepareDirectory(directory);
  prepareDirectory(directory);
  expect(readFileSync(join(directory, 'format'), 'utf8')).toBe('1\n');
});

it('refuses the directory of a later release, untouched', () => {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'format'), '2\n');
  expect(() => prepareDirectory(directory)).toThrow(/has the format "2".*Upgrade Torpor/);
  expect(readdirSync(directory)).toEqual(['format']);
  expect(readFileSync(join(directory, 'format'), 'utf8')).toBe('2\n');
});
