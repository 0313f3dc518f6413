import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { present } from '#domain';
import { messageOf } from '#errors';
import { Bus } from '#messaging';
import { type ActorRecord, LifecycleService, type NoteObstacleRequest } from '#protocol';

/** A wait shorter than this is not worth telling. */
const noticeableMs = 250;
/** Longer than any one wait, so that only the note of a replica that died runs out. */
const waitNoteMs = 60_000;
const refusalNoteMs = 60 * 60_000;

/** What has lately kept actors from moving on. It serves only to describe them, so it is not in the log. */
@Injectable()
export class Obstacles {
  private readonly notes = new LRUCache<string, NoteObstacleRequest>({ max: 10_000, ttl: waitNoteMs });

  constructor(private readonly bus: Bus) {}

  of({ metadata }: ActorRecord): NoteObstacleRequest | undefined {
    const note = this.notes.get(present(metadata).uid);
    return note?.actorVersion === metadata?.version ? note : undefined;
  }

  remember(note: NoteObstacleRequest): void {
    this.notes.set(note.actorUid, note, { ttl: note.waiting ? waitNoteMs : refusalNoteMs });
  }

  announce({ metadata }: ActorRecord, text: string, waiting = true): void {
    const note = { actorUid: metadata?.uid, actorVersion: metadata?.version, text, waiting };
    this.bus.announce(LifecycleService.method.noteObstacle, note);
  }

  /** Tells what the actor waits for if the work is slow, and why it failed if it does. */
  async during<Result>(actor: ActorRecord, text: string, work: Promise<Result>): Promise<Result> {
    const timer = setTimeout(() => this.announce(actor, text), noticeableMs).unref();
    try {
      return await work;
    } catch (error) {
      this.announce(actor, messageOf(error), false);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}
