import { randomUUID } from 'node:crypto';
import { pause } from '#concurrency';
import type { OutputPiece } from '#protocol';
import type { Output } from '#sandbox';
import { Backlog } from './backlog.js';

/** Gives whether the batch was stored, once it has done all that it can. */
export type Send = (batch: { batchId: string; pieces: OutputPiece[] }) => Promise<boolean>;

/** For the lines that belong to the same moment. */
const gatherMs = 100;
/** With the above, two batches a second: each is a synced write. */
const restMs = 400;

/** Sends one sandbox's output, one batch at a time. It does nothing while there is none. */
export class Shipper {
  private readonly backlog = new Backlog();
  private readonly ending = new AbortController();
  private shipping: Promise<void> | undefined;

  constructor(private readonly send: Send) {}

  add(output: Output): void {
    this.backlog.add(output, Date.now());
    this.shipping ??= this.ship();
  }

  /** Sends the rest without a pause. */
  async end(): Promise<void> {
    this.ending.abort();
    await this.shipping;
  }

  private async ship(): Promise<void> {
    const { signal } = this.ending;
    const wait = (milliseconds: number): Promise<void> => pause(milliseconds, signal).catch(() => {});
    do {
      await wait(gatherMs);
      const pieces = this.backlog.take(Date.now(), signal.aborted);
      if (pieces.length > 0 && !(await this.send({ batchId: randomUUID(), pieces }))) {
        if (signal.aborted) return;
        this.backlog.lose(pieces, Date.now());
      }
      await wait(restMs);
    } while (!this.backlog.isEmpty);
    this.shipping = undefined;
  }
}
