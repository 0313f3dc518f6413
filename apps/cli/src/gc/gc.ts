import { type JsonObject, toJson } from '@bufbuild/protobuf';
import { CollectGarbageResponseSchema } from '#protocol';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { printDocument } from '../output/resources.js';
import { say } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';

export const gc = run<Flags & { dryRun?: boolean }>(async ({ client, flags: { dryRun }, format }) => {
  const collected = await client.storage.collectGarbage({ dryRun });
  if (format) {
    const json = toJson(CollectGarbageResponseSchema, collected, { alwaysEmitImplicit: true });
    return printDocument(json as JsonObject, format);
  }
  const { objects, bytes } = collected;
  const rounded = bytes >= 1024 ? ` (${formatBytes(Number(bytes))}B)` : '';
  say(
    `${dryRun ? 'Would delete' : 'Deleted'} ${objects} object${objects === 1n ? '' : 's'}, ${bytes} bytes${rounded}.`,
  );
});
