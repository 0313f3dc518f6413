import type { Answer } from './http-call.js';

export type Call = (path: string) => Promise<Answer>;

/** The size of `buffers` is in MiB, of `heap` in thousands of records, and of `workspace` in files. */
export type LoadKind = 'buffers' | 'heap' | 'workspace';

/** So that no request takes long. */
const fillStep = 5000;

/** One actor's large state, as actor/loads.js keeps it, and what must be found there. */
export class Load {
  private written: unknown;

  constructor(
    private readonly kind: LoadKind,
    private readonly call: Call,
  ) {}

  async fill(size: number): Promise<void> {
    for (let done = 0; done < size; done += fillStep)
      this.written = (await this.call(`/${this.kind}/fill?size=${Math.min(size, done + fillStep)}`)).value;
  }

  /** Rewrites 1 MiB, 1,000 records or one file. */
  async change(): Promise<void> {
    this.written = (await this.call(`/${this.kind}/change`)).value;
  }

  /** Has the actor, or a copy of it, read all of it. Throws unless it is what was last written. */
  async verify(call = this.call): Promise<void> {
    const { value } = await call(`/${this.kind}/digest`);
    if (value !== this.written)
      throw new Error(`The digest of the ${this.kind} is ${value}, where ${this.written} was written.`);
  }
}
