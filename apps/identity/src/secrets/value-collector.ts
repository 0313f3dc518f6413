import type { Message } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { allKinds, backupKind, backupsUnderWay } from '#domain';
import { EventLog, Reactions, Resources } from '#event-store';
import { Background } from '#messaging';
import { Vault } from '#vault';
import { allValuesPrefix, parseValueName } from './value-names.js';
import { ValueStore } from './value-store.js';

const sweepIntervalMs = 30_000;
/** Far longer than a draft lives, so that no writer can still come to refer to a value of this age. */
const settledAfterMs = 5 * 60_000;
/** The revision of the vault up to which each value has been examined. A restored log starts without one. */
const positionNote = 'value-sweep';
const valuesPerStep = 200;

const keepers = allKinds.filter(({ valueIds }) => valueIds);

const releasedBy = (events: Message[]): string[] =>
  events.flatMap((event) => ('releasedValueIds' in event ? (event.releasedValueIds as string[]) : []));

/** Destroys the values that the log has let go of, and those that a crash kept it from ever referring to. */
@Injectable()
export class ValueCollector implements OnApplicationBootstrap {
  constructor(
    private readonly store: ValueStore,
    private readonly vault: Vault,
    private readonly resources: Resources,
    private readonly log: EventLog,
    private readonly reactions: Reactions,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    for (const kind of keepers) {
      this.reactions.add({
        name: `destroy-${kind.name}-values`,
        kind,
        when: ({ state, events }) => !state || releasedBy(events).length > 0,
        run: ({ ref, uid, state, events }) =>
          this.store.destroy({ kind, identity: { ...ref, uid } }, state && releasedBy(events)),
      });
    }
    this.reactions.add({
      name: 'sweep-values-after-backups',
      kind: backupKind,
      when: ({ state }) => backupsUnderWay(state).length === 0,
      run: () => this.log.notes.write(positionNote, 0),
    });
    this.background.every('The sweep of the vault', sweepIntervalMs, (signal) =>
      this.sweep(Date.now() - settledAfterMs, signal),
    );
  }

  /** Examines each value once, in the order of writing, up to those written at a time. */
  async sweep(writtenBefore: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const note = await this.log.notes.read<number>(positionNote);
      const start = note?.value ?? 0;
      const end = await this.step(start, writtenBefore);
      // If the note has moved, another replica is at work, or the end of a backup has put it back.
      if (end === start || !(await this.log.notes.replace(positionNote, end, note?.revision ?? 0))) return;
    }
  }

  private async step(start: number, writtenBefore: number): Promise<number> {
    let position = start;
    for (let count = 0; count < valuesPerStep; count++) {
      const deposit = await this.vault.nextUnder(allValuesPrefix, position);
      if (!deposit || deposit.storedAt.getTime() > writtenBefore || !(await this.examine(deposit.name)))
        break;
      position = deposit.revision;
    }
    return position;
  }

  /** False if the value must be examined again. */
  private async examine(name: string): Promise<boolean> {
    const { valueId, ...owner } = parseValueName(name);
    const kind = keepers.find((known) => known.name === owner.kind.name);
    // A newer Torpor may have written it.
    if (!kind) return true;
    const record = await this.resources.find(kind, owner.identity);
    return (record && kind.valueIds?.(record).includes(valueId)) || this.store.destroy(owner, [valueId]);
  }
}
