import type { NatsConnection } from 'nats';

const tickMs = 500;

/** Notices that this process stood still, as when it was frozen or its machine was suspended. */
export class StallWatch {
  private lastTick = performance.now();
  private backlogs = 0;
  private readonly ticker = setInterval(() => this.tick(), tickMs).unref();

  constructor(
    private readonly connection: NatsConnection,
    private readonly stallMs: number,
  ) {}

  /** Whether a message that is read now may have lain in the socket throughout a stall. */
  get isReadingBacklog(): boolean {
    this.tick();
    return this.backlogs > 0;
  }

  stop(): void {
    clearInterval(this.ticker);
  }

  private tick(): void {
    const now = performance.now();
    if (now - this.lastTick > this.stallMs) void this.outlastBacklog();
    this.lastTick = now;
  }

  /** The server's answer comes after all that it sent before, and a lost connection takes the rest with it. */
  private async outlastBacklog(): Promise<void> {
    this.backlogs++;
    await this.connection.flush().catch(() => {});
    this.backlogs--;
  }
}
