import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type EventLog, type LogEntry, LogReader } from '#event-store';
import { packageRoot } from '#toolchain';

export const logFixtures = join(packageRoot(), 'libs/event-store/fixtures');

/** The log that each version recorded. */
export const recordedLogs = () =>
  readdirSync(logFixtures).map((file) => ({
    file,
    entries: readFileSync(join(logFixtures, file), 'utf8')
      .trim()
      .split('\n')
      .map((line, index): LogEntry => {
        const { subject, commit } = JSON.parse(line);
        return { sequence: index + 1, subject, data: Buffer.from(JSON.stringify(commit)) };
      }),
  }));

export const never = new AbortController().signal;

export async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function wholeLog(log: EventLog) {
  return (
    await collect(new LogReader(log, log.nats).upTo(await log.lastSequence(), { after: 0 }, never))
  ).flat();
}
