import { randomInt } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '#errors';
import { whyNoLab } from '#lab';
import { checkRun } from './checker/check-run.js';
import { Recorder, readRun } from './history/run-directory.js';
import { runAtRandom } from './random-run.js';
import { summarize } from './summary.js';

type Flags = { seed?: number; minutes: number; split?: boolean; out?: string; check?: string };

const exitCodes = { kept: 0, broken: 1, noVerdict: 2 };
const mostMinutes = 240;

function parseSeed(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of up to 15 digits.');
}

function parseMinutes(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) >= 0.1 && Number(text) <= mostMinutes) return Number(text);
  throw new InvalidArgumentError(`Give a number from 0.1 to ${mostMinutes}.`);
}

/** npm runs a script in the package's root, not where it was typed. */
function parseDirectory(text: string): string {
  if (text) return resolve(process.env.INIT_CWD ?? '', text);
  throw new InvalidArgumentError('Give a path.');
}

const say = (line: string): void => console.error(`${new Date().toISOString().slice(11, 23)} ${line}`);
const complain = (error: unknown): void => console.error(`error: ${messageOf(error)}`);

/** Gives the run's directory. */
async function run({ seed = randomInt(1_000_000), minutes, split, out }: Flags): Promise<string> {
  const obstacle = whyNoLab();
  if (obstacle) throw new Error(`This machine cannot hold the cluster: ${obstacle}`);
  const recorder = new Recorder(out ?? mkdtempSync(join(tmpdir(), `torpor-chaos-${seed}-`)));
  say(`Starting a cluster for seed ${seed}. The records go to ${recorder.directory}`);
  // What was recorded up to a failure may explain it.
  await runAtRandom({ seed, minutes, split, recorder, say }).catch(complain);
  return recorder.directory;
}

async function judge(directory: string): Promise<number> {
  const records = await readRun(directory);
  const verdict = checkRun(records);
  console.log(`${summarize(records, verdict)}\nThe records are in ${directory}`);
  if (verdict.violations.length > 0) return exitCodes.broken;
  return verdict.doubts.length > 0 ? exitCodes.noVerdict : exitCodes.kept;
}

async function main(): Promise<void> {
  const flags = new Command('npm run chaos --')
    .description(
      "Runs random clients and faults against a cluster on this machine, and checks Torpor's six promises.",
    )
    .option('--seed <N>', 'decides the clients and the faults (default: a random one)', parseSeed)
    .option('--minutes <M>', 'how long the faults go on', parseMinutes, 2)
    .option('--split', 'give each replica of each service its own process')
    .option('--out <DIR>', 'a new directory for the records (default: a temporary one)', parseDirectory)
    .addOption(
      new Option('--check <DIR>', 'only judge the records of an earlier run')
        .argParser(parseDirectory)
        .conflicts(['seed', 'minutes', 'split', 'out']),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && exitCodes.noVerdict))
    .parse()
    .opts<Flags>();
  process.exitCode = await judge(flags.check ?? (await run(flags)));
}

main().catch((error: unknown) => {
  complain(error);
  process.exitCode = exitCodes.noVerdict;
});
