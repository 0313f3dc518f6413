import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { messageOf } from '#errors';
import type { Case } from './cases/case.js';
import { cases } from './cases/index.js';
import { chartOf } from './results/chart.js';
import { describeMachine, thisMachine } from './results/machine.js';
import type { Result } from './results/row.js';
import { tableOf } from './results/table.js';
import { runCase, say } from './run-case.js';

type Flags = { json?: boolean; quick?: boolean; chart?: string };

const listOfCases = (): string =>
  cases
    .map(({ name, about, runs }) => `  ${name.padEnd(14)}${about}${runs === 'always' ? '' : ` (${runs})`}`)
    .join('\n');

function chosen(names: string[], quick: boolean): Case[] {
  if (names.length > 0) return cases.filter(({ name }) => names.includes(name));
  return cases.filter(({ runs }) => runs === 'always' || (runs === 'unless quick' && !quick));
}

async function main(): Promise<void> {
  const command = new Command('npm run bench --')
    .description('Measures Torpor against the bare parts under it. Exits with 1 if an answer is wrong.')
    .addArgument(new Argument('[case...]', 'run only these').choices(cases.map(({ name }) => name)))
    .option('--quick', 'fewer rounds and smaller fleets, in under 5 minutes')
    .option('--json', 'print JSON in place of the table')
    .option('--chart <file>', 'also draw the ratios and their targets, as SVG')
    .addHelpText('after', `\nCases:\n${listOfCases()}`)
    .parse();
  const { json, chart, quick = false } = command.opts<Flags>();
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'])
    process.on(name, () => interruption.abort(new Error('It was interrupted.')));

  const machine = await thisMachine();
  const results: Result[] = [];
  const failures: { case: string; message: string }[] = [];
  for (const each of chosen(command.args, quick)) {
    if (interruption.signal.aborted) break;
    say(`${each.name}: ${each.about}`);
    try {
      results.push(...(await runCase(each, quick, interruption.signal)));
    } catch (error) {
      failures.push({ case: each.name, message: messageOf(error) });
      say(`${each.name} FAILED: ${messageOf(error)}`);
    }
  }
  const report = json
    ? JSON.stringify({ machine, quick, results, failures }, null, 2)
    : [
        tableOf(results),
        describeMachine(machine),
        ...failures.map(({ case: name, message }) => `${name} FAILED: ${message}`),
      ].join('\n\n');
  await new Promise((done) => process.stdout.write(`${report}\n`, done));
  // npm runs a script in the package's root, not where it was typed.
  if (chart) writeFileSync(resolve(process.env.INIT_CWD ?? '', chart), chartOf(results));
  // An interrupted case may still be waiting for something.
  process.exit(failures.length > 0 ? 1 : 0);
}

main().catch((error: unknown) => {
  console.error(`error: ${messageOf(error)}`);
  process.exit(1);
});
