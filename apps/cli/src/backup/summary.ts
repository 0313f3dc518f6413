import type { JsonObject } from '@bufbuild/protobuf';
import type { Manifest } from '#backup';
import { printDocument } from '../output/resources.js';
import { remark, say } from '../output/terminal.js';
import { counted, formatBytes } from '../output/units.js';
import type { SiteFlags } from './site-access.js';

type Summary = { verb: string; manifest: Manifest; facts?: JsonObject; notes: string[] };

/** Says what was done with a backup. One that lacks objects is worth having, but is no success. */
export async function summarize(
  { output }: SiteFlags,
  { verb, manifest, facts, notes }: Summary,
): Promise<void> {
  const { id, time, sequence, lists, objectBytes, faultCount, faults } = manifest;
  const [messages, objects] = [lists.log.lines, lists.objects.lines];
  if (output === 'json' || output === 'yaml') {
    await printDocument(
      { id, time, sequence, messages, objects, objectBytes, faultCount, faults, ...facts },
      output,
    );
    notes.forEach(remark);
  } else {
    say(
      `${verb} the backup ${id} of ${time}: ${counted(messages, 'message')}, ${counted(objects, 'object')}, ${formatBytes(objectBytes)}B.`,
    );
    notes.forEach(say);
  }
  if (faultCount === 0) return;
  const [first] = faults;
  remark(
    `error: The installation had lost ${counted(faultCount, 'object')} before it was backed up: "${first?.key}" was ${first?.problem}. ` +
      'All else is in the backup. "torpor check --deep" names the resources.',
  );
  process.exitCode = 1;
}
