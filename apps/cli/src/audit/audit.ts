import { toJson } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { closest } from 'fastest-levenshtein';
import { resources } from '#access';
import { type AuditEntry, AuditEntrySchema, AuditOutcome } from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { momentOf } from '../flags/moments.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark } from '../output/terminal.js';

type AuditFlags = Flags & {
  resource?: string;
  ref?: string;
  principal?: string;
  action?: string;
  outcome?: 'success' | 'denied' | 'error' | 'unknown';
  since?: string;
  until?: string;
  limit: number;
};

const columns: Columns<AuditEntry> = {
  TIME: ({ timestamp }) => timestamp && timestampDate(timestamp).toISOString(),
  PRINCIPAL: ({ principal }) => principal,
  ACTION: ({ action }) => action,
  RESOURCE: ({ resource }) => resource,
  ATESPACE: ({ atespace }) => atespace,
  REF: ({ resourceRef }) => resourceRef.replace(/(@sha256:[0-9a-f]{12})[0-9a-f]{52}$/, '$1…'),
  OUTCOME: ({ outcome }) => AuditOutcome[outcome]?.toLowerCase(),
  MESSAGE: ({ message }) => message,
};

/** An image's reference has slashes of its own. */
function targetOf({ ref, atespace }: AuditFlags): { atespace?: string; resourceRef?: string } {
  const [, owner, name] = /^([a-z0-9-]+)\/([^/@]+)$/.exec(ref ?? '') ?? [];
  if (!owner) return { atespace, resourceRef: ref };
  if (atespace && atespace !== owner)
    throw badInput(`--ref names the atespace "${owner}", and -a another. Give one.`);
  return { atespace: owner, resourceRef: name };
}

/** A misspelt one would find nothing, which reads as if nothing had happened. */
function checkResource(resource: string | undefined): void {
  const known = [...resources, 'api', 'backup'];
  if (!resource || known.includes(resource)) return;
  throw badInput(
    `There is no resource ${JSON.stringify(resource)}. Did you mean "${closest(resource, known)}"?`,
  );
}

export const audit = run<AuditFlags>(async (session) => {
  const { resource, principal, action, outcome, since, until, limit } = session.flags;
  checkResource(resource);
  const filter = {
    ...targetOf(session.flags),
    resource,
    principal,
    action,
    outcome: outcome && AuditOutcome[outcome.toUpperCase() as keyof typeof AuditOutcome],
    sinceTime: momentOf('--since', since),
    untilTime: momentOf('--until', until),
  };
  const entries: AuditEntry[] = [];
  let pageToken = '';
  do {
    const pageSize = limit - entries.length;
    const page = await session.client.audit.listAuditEntries({ ...filter, pageSize, pageToken });
    entries.push(...page.entries);
    pageToken = page.nextPageToken;
  } while (pageToken && entries.length < limit);

  if (session.format)
    await printDocument({ entries: entries.map((entry) => toJson(AuditEntrySchema, entry)) }, session.format);
  else if (entries.length > 0) process.stdout.write(formatTable(columns, entries));
  else remark('No entries found.');
  if (pageToken) remark(`These are the newest ${limit}. For more, raise --limit or give --until.`);
});
