import type { JsonObject } from '@bufbuild/protobuf';
import { type ResourceChange, ResourceChangeSchema, type WatchResponse } from '#sdk';
import { resuming } from '../commands/resuming.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { nameOf } from '../kinds/kind.js';
import type { Columns } from '../output/table.js';
import { kindOf, placeOf } from './filter.js';
import { streamPrinter } from './stream-printer.js';

type WatchFlags = Flags & { type?: string[]; state: boolean; cursor?: string };

function stateOf({ resource, events }: ResourceChange): string | undefined {
  if (!resource) return events.at(-1)?.type.endsWith('Reserved') ? 'PENDING' : 'GONE';
  return (resource.status as JsonObject | undefined)?.state?.toString().replace(/^.*STATE_/, '');
}

const columns: Columns<ResourceChange> = {
  KIND: ({ kind }) => kind,
  NAME: nameOf,
  STATE: stateOf,
  EVENTS: ({ events }) => events.map(({ type }) => type).join(','),
};

export const watch = run<WatchFlags>(async (session, args) => {
  const { atespace, type: types, state: withState, cursor: first } = session.flags;
  const kinds = (args[0] ?? '').split(',').filter(Boolean).map(kindOf);
  const request = { kinds, ...placeOf('watch', args, atespace), types, withState };
  const open = (cursor: string | undefined, signal: AbortSignal): AsyncIterable<WatchResponse> =>
    session.client.watch.watch({ ...request, cursor: cursor ?? first }, { signal });
  const print = streamPrinter(ResourceChangeSchema, columns, session.format);
  for await (const { changes } of resuming(session, open))
    if (changes.length > 0 && !(await print(changes))) return;
});
