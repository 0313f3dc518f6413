import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Backup,
  checkLogIsAbsent,
  checkStoresAreEmpty,
  type RestoreReport,
  restore as restoreInto,
} from '#backup';
import { writePrivateFile } from '#servers';
import { MasterKeys } from '#vault';
import { badInput } from '../bad-input.js';
import { shellWord } from '../output/shell-word.js';
import { counted } from '../output/units.js';
import { readInput } from '../read-input.js';
import { settleStores } from '../up/stores.js';
import { directoryOf, openPlace, SiteAccess, type SiteFlags } from './site-access.js';
import { summarize } from './summary.js';
import { interruptibleTask } from './task.js';

type RestoreFlags = SiteFlags & { masterKeyFile?: string; revert?: boolean; verifyOnly?: boolean };

const keyFileIn = (directory: string): string => join(directory, 'master-key');

const keyIn = (directory?: string): string | undefined =>
  directory && existsSync(keyFileIn(directory))
    ? readFileSync(keyFileIn(directory), 'utf8').trim()
    : undefined;

async function masterKeyFor(
  backup: Backup,
  { masterKeyFile }: RestoreFlags,
  directory?: string,
): Promise<string> {
  const key = masterKeyFile
    ? String(await readInput(masterKeyFile, 1))
    : process.env.TORPOR_MASTER_KEY || keyIn(directory);
  if (key === undefined)
    throw badInput(
      'A backup does not hold the master key of its vault. Give it with --master-key-file or TORPOR_MASTER_KEY.',
    );
  await backup.checkMasterKeys(MasterKeys.parse(key));
  return key.trim();
}

function notesOn({ unsavedActors }: RestoreReport, { revert }: RestoreFlags, directory?: string): string[] {
  const fate = revert
    ? 'will be reverted to the last snapshot'
    : 'came back CRASHED. "torpor revert actor" returns one to its last snapshot';
  return [
    ...(unsavedActors > 0
      ? [`${counted(unsavedActors, 'actor')} that had been running or paused ${fate}.`]
      : []),
    directory
      ? `Start it with "torpor up --data ${shellWord(directory)}", and any stores and servers that were named here.`
      : 'Start the services with the same master key, then the workers with empty directories.',
  ];
}

/** Needs no installation, so it does not mind flags or variables that name only half of one. */
async function verify(place: string, flags: RestoreFlags): Promise<void> {
  const backup = await Backup.open(openPlace('The backup', place));
  await masterKeyFor(backup, flags, directoryOf(flags));
  await backup.verify(interruptibleTask('Nothing was changed.'));
  await summarize(flags, { verb: 'Verified', manifest: backup.manifest, notes: [] });
}

export async function restore(place: string, flags: RestoreFlags): Promise<void> {
  if (flags.verifyOnly) return verify(place, flags);
  const access = new SiteAccess(flags);
  const { directory, stores } = access;
  const backup = await Backup.open(openPlace('The backup', place));
  const { manifest } = backup;
  const key = await masterKeyFor(backup, flags, directory);
  const task = interruptibleTask('Run the same command again to finish.');
  try {
    // Before the verification, which may take hours, and without making anything.
    const nats = access.hasNats ? await access.connect() : undefined;
    if (nats?.connection.info?.cluster && !flags.natsReplicas)
      throw badInput(
        'This NATS is a cluster. Say how many servers are to keep the log, as with --nats-replicas 3.',
      );
    const begun = nats && (await checkLogIsAbsent(nats, manifest));
    await checkStoresAreEmpty(stores, manifest, begun);
    if (directory && (keyIn(directory) || key) !== key)
      throw badInput(`${keyFileIn(directory)} holds another master key. Move it away.`);
    await backup.verify(task);

    await access.lock();
    if (directory) {
      await settleStores(directory, flags);
      writePrivateFile(keyFileIn(directory), `${key}\n`);
    }
    const report = await restoreInto(
      backup,
      { nats: await access.connect(), stores },
      { ...task, revert: flags.revert ?? false },
    );
    await summarize(flags, {
      verb: 'Restored',
      manifest,
      facts: report,
      notes: notesOn(report, flags, directory),
    });
  } finally {
    await access.close();
  }
}
