import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromJson } from '@bufbuild/protobuf';
import { allKinds } from '#domain';
import { commitJsonOf, parseSubject } from '#event-store';
import { contractLines, recordedContractFile, recordedLogs } from '#test-harness';
import { packageRoot } from '#toolchain';
import { resourceAfter, views } from './index.js';

// Subscribers depend on every line: change the protocol to fit it, never the reverse.
it('keeps every subject, event, field and value that has been promised', () => {
  const recorded = readFileSync(recordedContractFile, 'utf8').trim().split('\n');
  const lines = new Set(contractLines());
  expect(recorded.length).toBeGreaterThan(500);
  expect(recorded.filter((line) => !lines.has(line))).toEqual([]);
});

it('has each kind in docs/events.md, with its subject, the files of its events and its resource', () => {
  const page = readFileSync(join(packageRoot(), 'docs/events.md'), 'utf8');
  const rows = [...page.matchAll(/^\| `([a-z-]+)\.(ATESPACE|_)\.\w+` +\|(.*)\|(.*)\|$/gm)];
  const documented = rows.map(([, kind, place, events, resource]) => [
    kind,
    {
      place,
      files: [...events.matchAll(/\(\.\.\/proto\/(.*?)\)/g)].map(([, file]) => file).sort(),
      resource: /`(.*?)`/.exec(resource)?.[1],
    },
  ]);
  const actual = allKinds.map(({ name, owner, eventSchemas }) => [
    name,
    {
      place: owner === 'atespace' ? 'ATESPACE' : '_',
      files: [...new Set(eventSchemas.map(({ file }) => `${file.name}.proto`))].sort(),
      resource: views.get(name)?.schema.typeName,
    },
  ]);
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(actual));
});

it.each(recordedLogs())(
  'shows each visible resource of the log $file as its public message',
  ({ entries }) => {
    for (const entry of entries) {
      const { state } = commitJsonOf(entry);
      const resource = resourceAfter(entry);
      expect(resource !== undefined).toBe(state !== undefined && !state.pending);
      const view = views.get(parseSubject(entry.subject).kind);
      if (resource && view) fromJson(view.schema, resource);
      else if (resource) expect(Object.keys(resource)).toEqual(['metadata']);
    }
  },
);
