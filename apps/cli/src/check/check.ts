import { type CheckedPart, type CheckResponse, CheckResponseSchema } from '#sdk';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { wholeSeconds } from '../flags/durations.js';
import { nameOf } from '../kinds/kind.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { say } from '../output/terminal.js';

const columns: Columns<CheckedPart> = {
  PART: ({ name }) => name,
  RESULT: ({ mismatches, failure }) => (mismatches > 0 ? 'MISMATCH' : failure ? 'UNCHECKED' : 'OK'),
  EXAMINED: ({ examined }) => examined,
  MISMATCHES: ({ mismatches }) => mismatches,
};

function print({ parts, findings }: CheckResponse): void {
  process.stdout.write(formatTable(columns, parts));
  for (const finding of findings) {
    say('');
    say(`${finding.kind} ${nameOf(finding)}: ${finding.reason}`);
    say(`  ${finding.difference}`);
    say(`  ${finding.remedy}`);
  }
  for (const { name, mismatches, failure } of parts) {
    const unlisted = mismatches - findings.filter(({ part }) => part === name).length;
    if (unlisted > 0 || failure) say('');
    if (unlisted > 0) say(`${name}: ${unlisted} more not shown.`);
    if (failure) say(`${name}: not fully checked. ${failure}`);
  }
}

export const check = run<Flags & { deep?: boolean; settle?: number }>(async ({ client, flags, format }) => {
  const result = await client.check.check({ deep: flags.deep, settleSeconds: wholeSeconds(flags.settle) });
  if (format) await printMessage(CheckResponseSchema, result, format, { alwaysEmitImplicit: true });
  else print(result);
  if (!result.consistent) process.exitCode = 1;
});
