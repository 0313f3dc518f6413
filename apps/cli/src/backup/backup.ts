import { join } from 'node:path';
import { backUp } from '#backup';
import { badInput } from '../bad-input.js';
import { counted } from '../output/units.js';
import { openPlace, SiteAccess, type SiteFlags } from './site-access.js';
import { summarize } from './summary.js';
import { interruptibleTask } from './task.js';

export async function backup(place: string, flags: SiteFlags): Promise<void> {
  const destination = openPlace('The destination', place);
  const access = new SiteAccess(flags);
  if (!access.hasNats)
    throw badInput(`There is no installation in ${access.directory}. Name one with --data or --nats-url.`);
  if (access.isInAStore(place))
    throw badInput(
      "The destination is inside the installation's store, where it could be collected. Choose another.",
    );
  try {
    const site = { nats: await access.connect(), stores: access.stores };
    const task = interruptibleTask('What was written is no backup: delete it.');
    const { manifest, unsavedActors } = await backUp(site, destination, task);
    const key = access.directory ? join(access.directory, 'master-key') : 'TORPOR_MASTER_KEY';
    const notes = [
      `The master key is not in it, and a restore needs it. Keep a copy of ${key} somewhere else.`,
    ];
    if (unsavedActors > 0)
      notes.push(`Of ${counted(unsavedActors, 'running or paused actor')}, it has only the last snapshot.`);
    await summarize(flags, { verb: 'Made', manifest, facts: { unsavedActors }, notes });
  } finally {
    await access.close();
  }
}
