import { type Timestamp, timestampDate, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { present } from '#domain';
import { type AtespaceUsage, ListUsageResponseSchema } from '#protocol';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { momentOf } from '../flags/moments.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';

type UsageFlags = Flags & { since?: string; until?: string; month?: string };

function periodOf({ since, until, month }: UsageFlags): { since?: Timestamp; until?: Timestamp } {
  if (month === undefined)
    return { since: momentOf('--since', since, '7d'), until: momentOf('--until', until, '7d') };
  const [, year, number] = /^([2-9]\d{3})-(0[1-9]|1[0-2])$/.exec(month) ?? [];
  if (!year) throw badInput(`--month ${JSON.stringify(month)} is not a month such as 2030-01.`);
  const startOf = (index: number): Timestamp => timestampFromMs(Date.UTC(Number(year), index));
  return { since: startOf(Number(number) - 1), until: startOf(Number(number)) };
}

function formatTime(seconds: number): string {
  if (seconds < 60) return `${Number(seconds.toFixed(1))}s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours > 0 ? `${hours}h${minutes}m` : `${minutes}m${Math.floor(seconds % 60)}s`;
}

const columns: Columns<AtespaceUsage> = {
  ATESPACE: ({ atespace, deleted }) => (deleted ? `${atespace}(deleted)` : atespace),
  AWAKE: ({ awakeSeconds }) => formatTime(awakeSeconds),
  CPU: ({ cpuSeconds }) => formatTime(cpuSeconds),
  STORED: ({ storedBytes }) => formatBytes(Number(storedBytes)),
  'GIB-HOURS': ({ storedByteHours }) => (storedByteHours / 2 ** 30).toFixed(2),
};

const shown = (time: Timestamp | undefined): string =>
  `${timestampDate(present(time)).toISOString().slice(0, 16)}Z`;

export const usage = run<UsageFlags>(async ({ client, flags, format }) => {
  const request = { atespace: flags.atespace, ...periodOf(flags) };
  const all = await client.usage.listUsage(request);
  while (all.nextPageToken) {
    const page = await client.usage.listUsage({ ...request, since: all.since, pageToken: all.nextPageToken });
    all.usage.push(...page.usage);
    all.nextPageToken = page.nextPageToken;
  }
  if (flags.atespace && all.usage.length === 0)
    throw badInput(`There is no atespace "${flags.atespace}", and none of that name used anything then.`);
  if (all.silentWorkers > 0)
    remark(`${all.silentWorkers} of the workers did not answer, so the latest use may be missing.`);
  if (format) return printMessage(ListUsageResponseSchema, all, format, { alwaysEmitImplicit: true });
  remark(`From ${shown(all.since)} to ${shown(all.until)}`);
  process.stdout.write(formatTable(columns, all.usage));
});
