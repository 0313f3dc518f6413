import {
  appendFileSync,
  createReadStream,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { messageOf } from '#errors';
import {
  type Commit,
  commitSchema,
  type HistoryRecord,
  historyVersion,
  type Run,
  recordSchema,
} from './records.js';

const historyFile = 'history.jsonl';
const logFile = 'log.jsonl';

/** Writes a run down as it happens, so that one that is cut short still leaves its evidence. */
export class Recorder {
  constructor(readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    if (readdirSync(directory).length > 0)
      throw new Error(`${directory} is not empty. Name a new directory for the run.`);
  }

  add(record: HistoryRecord): void {
    appendFileSync(join(this.directory, historyFile), `${JSON.stringify(record)}\n`);
  }

  saveLog(log: Commit[]): void {
    const file = join(this.directory, logFile);
    writeFileSync(`${file}.new`, '');
    for (const commit of log) appendFileSync(`${file}.new`, `${JSON.stringify(commit)}\n`);
    renameSync(`${file}.new`, file);
    this.add({ type: 'log saved' });
  }
}

/** Of a run that was cut short, only as much as its copy of the log covers. */
export async function readRun(directory: string): Promise<Run> {
  const history = await readLines(join(directory, historyFile), recordSchema);
  const covered = history.findLastIndex(({ type }) => type === 'log saved');
  if (covered < 0)
    throw new Error(
      `The run in ${directory} ended before it could save the event log, and cannot be judged.`,
    );
  return { history: history.slice(0, covered), log: await readLines(join(directory, logFile), commitSchema) };
}

async function readLines<Item>(file: string, schema: z.ZodType<Item>): Promise<Item[]> {
  if (!existsSync(file)) throw new Error(`There is no ${file}. Name the directory of a run.`);
  const items: Item[] = [];
  for await (const line of createInterface({ input: createReadStream(file) })) {
    try {
      items.push(schema.parse(JSON.parse(line)));
    } catch (error) {
      const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      throw new Error(`Line ${items.length + 1} of ${file} is not in format ${historyVersion}: ${cause}`);
    }
  }
  return items;
}
