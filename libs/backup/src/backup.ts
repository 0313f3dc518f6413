import { text } from 'node:stream/consumers';
import { preconditionFailed } from '#domain';
import { hasReason } from '#errors';
import type { ObjectStore } from '#object-store';
import type { MasterKeys, SealedValue } from '#vault';
import { type FinalState, finalStates } from './final-states.js';
import {
  claimFile,
  decodeManifest,
  type Line,
  type ListName,
  type Manifest,
  manifestFile,
  objectFile,
} from './format.js';
import { readList, verifiedFile } from './lists.js';
import { beginStep, type Task } from './site.js';
import { drain, transferEach } from './transfers.js';

/** A finished backup, to read from. */
export class Backup {
  private constructor(
    private readonly place: ObjectStore,
    readonly manifest: Manifest,
  ) {}

  static async open(place: ObjectStore): Promise<Backup> {
    if ((await place.size(manifestFile)) !== undefined)
      return new Backup(place, decodeManifest(await text(await place.get(manifestFile))));
    if ((await place.size(claimFile)) === undefined)
      throw preconditionFailed(
        'NOT_A_BACKUP',
        'There is no backup there. Name the place that "torpor backup" was given.',
      );
    throw preconditionFailed(
      'BACKUP_INCOMPLETE',
      `That backup was never finished: it has no ${manifestFile}. Use another.`,
    );
  }

  async *lines<Name extends ListName>(name: Name): AsyncGenerator<Line<Name>> {
    const summary = this.manifest.lists[name];
    if (summary) yield* readList(this.place, name, summary);
  }

  /** The lines after the first `skip`, each with how many come before it. */
  async *numbered<Name extends ListName>(name: Name, skip = 0): AsyncGenerator<[number, Line<Name>]> {
    let before = 0;
    for await (const line of this.lines(name)) {
      if (before >= skip) yield [before, line];
      before++;
    }
  }

  bytesOf(object: Line<'objects'>): AsyncGenerator<Uint8Array> {
    return verifiedFile(this.place, objectFile(object), object.sha256);
  }

  async *sealedValues(): AsyncGenerator<SealedValue> {
    for await (const { name, sealed } of this.lines('vault'))
      yield { name, sealed: Buffer.from(sealed, 'base64') };
  }

  finalStates(onMessage: () => void = () => {}): AsyncGenerator<FinalState> {
    return finalStates(() => this.lines('log'), onMessage);
  }

  async checkMasterKeys(keys: MasterKeys): Promise<void> {
    // So that damage is not taken for a wrong key.
    await drain(this.lines('vault'));
    try {
      for await (const { name, sealed } of this.sealedValues()) keys.open(name, sealed);
    } catch (error) {
      if (!hasReason(error, 'WRONG_MASTER_KEY')) throw error;
      throw preconditionFailed(
        error.reason,
        "That master key does not open the backup's vault. Give the key that the installation had when it was backed up.",
      );
    }
  }

  /** Reads every byte, and every message as this release would. */
  async verify(task: Task): Promise<void> {
    const { lists, objectBytes } = this.manifest;
    for (const name of ['log', 'failures', 'vault', 'objects', 'audit'] as const)
      await drain(this.lines(name));
    const count = beginStep(task, 'Verifying the log', lists.log.lines, 'messages');
    await drain(this.finalStates(() => count(1)));
    const advance = beginStep(task, 'Verifying the objects', objectBytes, 'bytes');
    await drain(
      transferEach(this.lines('objects'), { ...task, advance }, (object, metered) =>
        drain(metered(this.bytesOf(object))),
      ),
    );
  }
}
