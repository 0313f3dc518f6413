import { Injectable } from '@nestjs/common';
import { actorKind, type Identity, payerOf } from '#domain';
import { EventLog, LogReader, Resources, sharedCommit, subjectOf } from '#event-store';
import { Background } from '#messaging';
import type { ActorRecord } from '#protocol';

/** That a worker ran this actor, for this atespace, at or after a time. */
type Claim = { worker: string; atespace: string; actor: Identity | undefined; sinceMs: number };

const clockSlackMs = 10 * 60_000;

@Injectable()
export class Hosting {
  constructor(
    private readonly resources: Resources,
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  /** One read, unless the actor has moved or been deleted since. */
  async bearsOut({ worker, atespace, actor, sinceMs }: Claim): Promise<boolean> {
    if (!actor) return false;
    const shows = (state: ActorRecord | undefined): boolean =>
      state?.metadata?.uid === actor.uid && state.lastWorker === worker && payerOf(state) === atespace;
    if (shows(await this.resources.find(actorKind, actor))) return true;
    const after = await this.log.sequenceBefore(new Date(sinceMs - clockSlackMs));
    const history = { after, subjects: subjectOf(actorKind, actor) };
    for await (const batch of this.reader.upTo(
      await this.log.lastSequence(),
      history,
      this.background.signal,
    ))
      if (batch.some((entry) => shows(sharedCommit(actorKind, entry).state))) return true;
    return false;
  }
}
