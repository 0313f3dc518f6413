import { Injectable } from '@nestjs/common';
import type { Identity } from '#domain';

type Cleanup = (actor: Identity) => Promise<unknown>;

/** Removes what belonged to a deleted actor. A consumer of its own would also be handed every wake and suspend. */
@Injectable()
export class Departures {
  private readonly cleanups: Cleanup[] = [];

  /** For a constructor to call. The cleanup is repeated until it succeeds, and may run more often. */
  add(cleanup: Cleanup): void {
    this.cleanups.push(cleanup);
  }

  async cleanUpAfter(actor: Identity): Promise<void> {
    await Promise.all(this.cleanups.map((cleanup) => cleanup(actor)));
  }
}
