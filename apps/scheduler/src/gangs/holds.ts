import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import type { PlaceRequest } from '#protocol';
import { needsOf, WorkerCache } from '../worker-cache.js';
import { bookScript, releaseScript, renewScript, surveyScript } from './hold-scripts.js';
import type { Amount } from './seating.js';

/** A claim that is `held` has no placement yet. One that is `waiting` counts on evictions. */
export type Hold = 'ready' | 'waiting';

export type Claim = {
  worker: string;
  cpu: number;
  memory: number;
  payer: string;
  held?: Hold;
  reserved?: true;
};

/** The cache at one moment, as far as it concerns a gang. */
export type Survey = {
  /** Those that suit any member. */
  workers: Map<string, { size: Amount; used: Amount; profile?: string }>;
  suitedTo(member: PlaceRequest): string[];
  /** By uid: of the actors that were asked about, and of all gangs' members. */
  claims: Map<string, Claim>;
  /** By worker, the claims of the gang's atespace. */
  places: Map<string, number>;
};

export type Booking = {
  payer: string;
  /** All that may have been reserved before. */
  members: string[];
  /** Those that have room already, and are to keep it. */
  placed: string[];
  seats: { uid: string; epoch: number; worker: string; cpu: number; memory: number }[];
  held: Hold;
  /** The most that may then be claimed on each of the seats' workers, and by the atespace. */
  ceilings: Record<string, Amount>;
  limit?: number;
};

type Answer = {
  workers: Record<string, { size: Amount; used: Amount; profile?: string; suited: Record<string, true> }>;
  claims: Record<string, Claim>;
  places: Record<string, number>;
};

const holdMs = 10_000;

/** The room that gangs have reserved in the worker cache. */
@Injectable()
export class Holds {
  constructor(private readonly cache: WorkerCache) {}

  /** Undefined if the cache is being rebuilt. */
  async survey(
    payer: string,
    members: PlaceRequest[],
    others: string[],
    leastCheckpoint: number,
  ): Promise<Survey | undefined> {
    const keys = new Map(
      members.map((member) => [member, JSON.stringify(needsOf(present(member.requirements)))]),
    );
    const distinct = [...new Set(keys.values())];
    const uids = [...members.map(({ actor }) => present(actor).uid), ...others];
    const question = JSON.stringify({ payer, uids, needs: distinct.map((key) => JSON.parse(key)) });
    const json = await this.cache.run(surveyScript, leastCheckpoint, question);
    if (typeof json !== 'string') return undefined;
    const answer: Answer = JSON.parse(json);
    const workers = Object.entries(answer.workers);
    const suited = new Map(
      distinct.map((key, index) => [
        key,
        workers.flatMap(([name, each]) => (each.suited[index] ? [name] : [])),
      ]),
    );
    return {
      workers: new Map(workers),
      suitedTo: (member) => present(suited.get(present(keys.get(member)))),
      claims: new Map(Object.entries(answer.claims)),
      places: new Map(Object.entries(answer.places)),
    };
  }

  /** False if others were quicker. The gang then holds nothing. */
  async book(booking: Booking, leastCheckpoint: number): Promise<boolean> {
    return (await this.cache.run(bookScript, leastCheckpoint, JSON.stringify(booking), holdMs)) === 1;
  }

  async renew(uids: string[], forMs = holdMs): Promise<void> {
    await this.cache.run(renewScript, JSON.stringify(uids), forMs);
  }

  async release(uids: string[]): Promise<void> {
    await this.cache.run(releaseScript, JSON.stringify(uids));
  }
}
