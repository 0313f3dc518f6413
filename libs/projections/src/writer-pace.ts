import type { Subscription } from 'nats';
import { endsWithin } from '#concurrency';
import type { Nats } from '#messaging';
import type { Projection } from './projection.js';

const restMs = 200;
/** A batch of this many messages is worth a transaction, and more may be waiting behind it. */
const worthwhileBatch = 250;

const subjectOf = ({ name }: Projection): string => `torpor.projection.${name}.wanted`;

/** Tells a projection's writer, wherever it is, that a reader waits for this much of the log. */
export function wantWritten({ connection }: Nats, projection: Projection, sequence: number): void {
  if (!connection.isClosed()) connection.publish(subjectOf(projection), String(sequence));
}

/** A transaction costs far more than a row, so a writer lets messages gather while no reader waits for them. */
export class WriterPace {
  private readonly subscription: Subscription;
  private wanted = 0;
  private onWanted = (): void => {};

  constructor({ connection }: Nats, projection: Projection) {
    this.subscription = connection.subscribe(subjectOf(projection), {
      callback: (error, message) => {
        if (!error) this.wanted = Math.max(this.wanted, Number(message.string()) || 0);
        this.onWanted();
      },
    });
  }

  /** After a batch of this size, which brought the writer to this position. */
  async rest(batchSize: number, position: number): Promise<void> {
    if (batchSize === 0 || batchSize >= worthwhileBatch || this.wanted > position) return;
    const isWanted = new Promise<void>((resolve) => {
      this.onWanted = () => this.wanted > position && resolve();
    });
    await endsWithin(isWanted, restMs);
  }

  stop(): void {
    this.subscription.unsubscribe();
  }
}
