import type { Message } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { pause } from '#concurrency';
import {
  actorKind,
  atespaceKind,
  globalRef,
  hasEvent,
  identityOf,
  imageKind,
  type Kind,
  pointKind,
  type ResourceRecord,
  recordStored,
  tagKind,
  templateKind,
  volumeKind,
  volumeSnapshotKind,
} from '#domain';
import { type Commit, Reactions, Resources } from '#event-store';
import { Background, systemPrincipal, withCallContext } from '#messaging';
import { Usage } from '#projections';
import { Quotas } from '#quotas';
import { StorageLevels } from '../usage/storage-levels.js';

/** After a measurement an atespace waits this many times as long for the next, so a large one cannot hog Postgres. */
const restFactor = 4;
const longestRestMs = 10_000;
const attemptLimit = 5;

/** Keeps in each atespace's record whether it stores too much, so that a wake need not ask Postgres. */
@Injectable()
export class StorageMeter implements OnApplicationBootstrap {
  /** By atespace: the measurement that has yet to begin, and the rest that follows the last one. */
  private readonly coming = new Map<string, Promise<void>>();
  private readonly rests = new Map<string, Promise<unknown>>();

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly quotas: Quotas,
    private readonly usage: Usage,
    private readonly levels: StorageLevels,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.measureAfter(
      actorKind,
      ({ events, state }) =>
        hasEvent(
          events,
          'ActorSuspended',
          'ActorCheckpointed',
          'ActorPaused',
          'ActorResumed',
          'ActorReverted',
          'ActorDeleted',
        ) ||
        // Its tag may be another atespace's. Any other new actor has only data that is counted already.
        (state?.sourceTag !== undefined && hasEvent(events, 'ActorCreated')),
    );
    this.measureAfter(pointKind, ({ events }) => hasEvent(events, 'PointFiled', 'PointDeleted'));
    this.measureAfter(tagKind, ({ events }) => hasEvent(events, 'TagCreated', 'TagDeleted'));
    this.measureAfter(volumeKind, ({ events }) =>
      hasEvent(events, 'VolumeCreated', 'VolumeUpdated', 'VolumeProvisioned', 'VolumeSaved', 'VolumeDeleted'),
    );
    this.measureAfter(volumeSnapshotKind, ({ events }) => hasEvent(events, 'VolumeSnapshotDeleted'));
    this.measureAfter(templateKind, ({ events }) =>
      hasEvent(events, 'TemplateGoldenBuilt', 'TemplateDeleted'),
    );
    this.measureAfter(imageKind, ({ events }) => hasEvent(events, 'ImageStored', 'ImageDeleted'));
  }

  /** Resolves when a measurement that began after this call has been recorded. Many calls share one. */
  measureSoon(name: string): Promise<void> {
    this.levels.noteChange(name);
    const coming = this.coming.get(name) ?? this.schedule(name);
    this.coming.set(name, coming);
    return coming;
  }

  /** After each write it looks again, since another replica may have measured later and seen no need to write. */
  async measure(name: string): Promise<void> {
    for (let attempt = 0; attempt < attemptLimit; attempt++) {
      const atespace = await this.resources.find(atespaceKind, globalRef(name));
      if (!atespace || this.quotas.limitsOf(atespace).storedBytes === undefined) return;
      const bytes = await this.usage.storedBytes(name);
      const { events } = await withCallContext({ principal: systemPrincipal }, () =>
        this.resources.execute(atespaceKind, globalRef(name), (current) =>
          current && identityOf(current).uid === identityOf(atespace).uid
            ? recordStored(current, bytes, this.quotas.limitsOf(current))
            : [],
        ),
      );
      if (events.length === 0) return;
    }
  }

  private measureAfter<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    mayChangeBytes: (commit: Commit<State, Event>) => boolean,
  ): void {
    this.reactions.add({
      name: `measure-stored-bytes-of-${kind.name}s`,
      kind,
      when: (commit) => commit.ref.atespace !== '' && mayChangeBytes(commit),
      run: ({ ref }) => this.measureSoon(ref.atespace),
    });
  }

  private async schedule(name: string): Promise<void> {
    await this.rests.get(name);
    this.coming.delete(name);
    const start = performance.now();
    const measuring = this.measure(name);
    const rest = measuring
      .then(() =>
        pause(Math.min(longestRestMs, (performance.now() - start) * restFactor), this.background.signal),
      )
      .catch(() => {})
      .finally(() => this.rests.delete(name));
    this.rests.set(name, rest);
    await measuring;
  }
}
