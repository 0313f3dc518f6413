import { pause } from './waiting.js';

/** Does its work for many items at once: one batch at a time, with a rest after each. The first begins at once. */
export class Batcher<Item> {
  private coming?: { items: Item[]; done: Promise<unknown> };
  private rested: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly work: (items: Item[]) => Promise<unknown>,
    private readonly restMs: number,
  ) {}

  /** Ends as the batch does that has these items, and that begins after this call. */
  add(items: Item[]): Promise<unknown> {
    this.coming ??= this.nextBatch();
    this.coming.items.push(...items);
    return this.coming.done;
  }

  private nextBatch(): { items: Item[]; done: Promise<unknown> } {
    const items: Item[] = [];
    const done = this.rested.then(() => {
      this.coming = undefined;
      return this.work(items);
    });
    this.rested = done.catch(() => {}).then(() => pause(this.restMs));
    return { items, done };
  }
}
