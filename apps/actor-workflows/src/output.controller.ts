import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { OutputShares, OutputStore, weightOf } from '#actor-logs';
import { actorKind, identityOf, isGoldenActor, type Kind, present, templateKind } from '#domain';
import { messageOf, TorporError } from '#errors';
import { Reactions, Resources, type Target } from '#event-store';
import { Background, callingWorker, Handles } from '#messaging';
import { type ActorRecord, type AppendOutputRequest, OutputService } from '#protocol';
import { RateLimiter } from '#rate-limit';
import { readVariables } from '#service-host';
import { loggerFor, meter } from '#telemetry';
import { Departures } from './lifecycle/departures.js';

const log = loggerFor('actor-workflows');

const dropped = meter.createCounter('torpor.actor.output.dropped', {
  unit: 'By',
  description: "Actors' output that their workers could not send in time",
});

const mebibyte = 1024 * 1024;
const dayMs = 86_400_000;

/** Above all that an honest worker sends. */
const largestBatch = { characters: mebibyte / 2, pieces: 4096 };

/** A golden actor is soon deleted, so what it prints is kept with its template. */
const ownerOf = (actor: ActorRecord): { kind: Kind; identity: Required<Target> } =>
  isGoldenActor(actor)
    ? { kind: templateKind, identity: identityOf(present(actor.template)) }
    : { kind: actorKind, identity: identityOf(actor) };

/** Stores what workers say that their actors have printed, and removes it with the actor. */
@Controller()
export class OutputController implements OnApplicationBootstrap {
  private readonly limits = readVariables(
    'TORPOR_LOGS_ACTOR_MIB',
    'TORPOR_LOGS_TOTAL_MIB',
    'TORPOR_LOGS_DAYS',
  );
  private readonly batches = new RateLimiter({ name: 'logBatches', perSecond: 20, burst: 100 });
  private readonly shares: OutputShares;
  private bounding: Promise<void> | undefined;

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly store: OutputStore,
    private readonly background: Background,
    departures: Departures,
  ) {
    this.shares = new OutputShares(store, background.signal);
    departures.add((actor) => store.remove(actor));
  }

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'remove-golden-output',
      kind: templateKind,
      when: ({ state }) => !state,
      run: ({ ref, uid }) => this.store.remove({ ...ref, uid }),
    });
  }

  @Handles(OutputService.method.appendOutput)
  async append(request: AppendOutputRequest): Promise<void> {
    checkSize(request);
    const { kind, identity } = ownerOf(await this.actorOfCaller(request));
    this.batches.take(identity.uid);
    await this.bound();
    await this.store.append(identity, request, this.limits.TORPOR_LOGS_ACTOR_MIB * mebibyte);
    this.shares.noteAppend(weightOf(request.pieces)).catch((err: unknown) => {
      if (!this.background.signal.aborted)
        log.warn({ err }, `The logs of the atespaces that have most could not be trimmed: ${messageOf(err)}`);
    });
    for (const { droppedBytes } of request.pieces) if (droppedBytes > 0n) dropped.add(Number(droppedBytes));
    // Its deletion may have looked for output just before this was stored.
    if (!(await this.resources.find(kind, identity))) await this.store.remove(identity);
  }

  /** A worker may still send the last words of a sandbox that has ended, until the actor is placed again. */
  private async actorOfCaller({ actor: identity, epoch }: AppendOutputRequest): Promise<ActorRecord> {
    const worker = callingWorker();
    const actor = identity?.uid ? await this.resources.find(actorKind, identity) : undefined;
    if (actor && worker && actor.epoch === epoch && actor.lastWorker === worker) return actor;
    const message = `Epoch ${epoch} is not the actor's latest, or did not run on the worker that asks.`;
    throw new TorporError({ code: 'PERMISSION_DENIED', reason: 'NOT_PLACED_ON_CALLER', message });
  }

  private bound(): Promise<void> {
    const { TORPOR_LOGS_TOTAL_MIB: wanted, TORPOR_LOGS_DAYS: days } = this.limits;
    this.bounding ??= this.store.bound(wanted * mebibyte, days * dayMs).then(
      (bytes) => {
        if (bytes < wanted * mebibyte)
          log.warn(
            `NATS has no room for ${wanted} MiB of actors' logs, so they get ${Math.floor(bytes / mebibyte)} MiB. Lower TORPOR_LOGS_TOTAL_MIB, or give it more disk.`,
          );
      },
      (error: unknown) => {
        this.bounding = undefined;
        throw error;
      },
    );
    return this.bounding;
  }
}

function checkSize({ batchId, pieces }: AppendOutputRequest): void {
  const characters = pieces.reduce((sum, { container, text }) => sum + container.length + text.length, 0);
  const fits = pieces.length <= largestBatch.pieces && characters <= largestBatch.characters;
  if (fits && batchId.length <= 64 && pieces.every(({ container }) => container.length <= 63)) return;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BATCH_TOO_LARGE',
    message: 'The batch is too large.',
  });
}
