// Not a test: `npm run record-contract` runs it, to add what this version promises subscribers.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { contractLines, recordedContractFile as file } from '#test-harness';

it('records the contract, if that keeps all of the earlier one', () => {
  const lines = contractLines();
  const earlier = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
  expect(earlier.filter((line) => !lines.includes(line))).toEqual([]);
  writeFileSync(file, `${lines.join('\n')}\n`);
});
