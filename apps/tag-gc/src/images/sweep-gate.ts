import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { blobSweep, identityOf, sweepKind } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Background } from '#messaging';
import { SweepEndedSchema, type SweepRecord, SweepStartedSchema } from '#protocol';

/** A sweep begins no deletion after this, so that it is over long before others take it for dead. */
const sweepLimitMs = 20_000;
const deadAfterMs = 60_000;
const closeAttempts = 20;

/**
 * A dead blob can be wanted again, so a sweep and a new holder race as parent and child do. The sweep closes
 * the gate, then looks at the holds. The holder takes its hold, then passes the gate, and only then looks into
 * the store. So the sweep sees the hold, or the holder sees what the sweep has left.
 */
@Injectable()
export class SweepGate {
  constructor(
    private readonly resources: Resources,
    private readonly background: Background,
  ) {}

  /** Waits for the end of the sweep under way, if it may delete one of these blobs. Without them, of any. */
  async pass(blobs?: string[]): Promise<void> {
    const sweep = await this.resources.find(sweepKind, blobSweep);
    if (sweep && (!blobs || blobs.some((blob) => sweep.blobs.includes(blob)))) await this.outlast(sweep);
  }

  /** Runs a deletion with the gate closed to these blobs. It must ask `hasTime` before each step. */
  async whileClosed<Result>(
    blobs: string[],
    work: (hasTime: () => boolean) => Promise<Result>,
  ): Promise<Result> {
    const metadata = { ...blobSweep, uid: randomUUID() };
    for (let attempt = 0; attempt < closeAttempts; attempt++) {
      await this.pass();
      const endAt = performance.now() + sweepLimitMs;
      const { after } = await this.resources.execute(sweepKind, blobSweep, (other) =>
        other ? [] : [create(SweepStartedSchema, { metadata, blobs })],
      );
      if (after?.metadata?.uid === metadata.uid)
        return work(() => performance.now() < endAt).finally(() => this.end(after));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'SWEEP_BUSY',
      message: 'Other sweeps of the blobs keep coming first. Try again.',
    });
  }

  private async outlast(sweep: SweepRecord): Promise<void> {
    const deadAt = performance.now() + deadAfterMs;
    for (let attempt = 0; await this.resources.find(sweepKind, identityOf(sweep)); attempt++) {
      if (performance.now() > deadAt) return this.end(sweep);
      await pause(backoff(attempt, 10, 250), this.background.signal);
    }
  }

  private async end(sweep: SweepRecord): Promise<void> {
    await this.resources.changeIfPresent(sweepKind, identityOf(sweep), () => [create(SweepEndedSchema)]);
  }
}
