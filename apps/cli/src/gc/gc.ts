import { CollectGarbageResponseSchema } from '#protocol';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { say } from '../output/terminal.js';
import { counted, formatBytes } from '../output/units.js';

export const gc = run<Flags & { dryRun?: boolean }>(async ({ client, flags: { dryRun }, format }) => {
  const collected = await client.storage.collectGarbage({ dryRun });
  if (format)
    return printMessage(CollectGarbageResponseSchema, collected, format, { alwaysEmitImplicit: true });
  const { objects, bytes } = collected;
  const rounded = bytes >= 1024 ? ` (${formatBytes(Number(bytes))}B)` : '';
  say(`${dryRun ? 'Would delete' : 'Deleted'} ${counted(objects, 'object')}, ${bytes} bytes${rounded}.`);
});
