import { removeTree, syncTree } from '#file-trees';
import type { Bench } from '../cases/case.js';
import type { Answer } from '../http-call.js';
import { timed } from '../measure.js';
import type { BareProgram } from './bare-program.js';
import type { BareSandbox } from './bare-sandbox.js';

/** The program under plain runsc. Like an actor, it is woken by a call and saved anew after each wake. */
export class BareActor {
  /** Its durable directory. */
  readonly data: string;
  /** What it wakes from. */
  image: string;
  private sandbox: BareSandbox;
  private isAsleep = false;

  private constructor(
    private readonly bench: Bench,
    private readonly program: BareProgram,
  ) {
    this.data = bench.directory();
    this.image = bench.directory();
    this.sandbox = program.bundle(this.data);
  }

  static async boot(bench: Bench, program: BareProgram): Promise<BareActor> {
    const actor = new BareActor(bench, program);
    await actor.sandbox.boot();
    return actor;
  }

  readonly call = async (path: string): Promise<Answer> => {
    const [restoreMs] = await timed(async () => this.isAsleep && this.sandbox.restore(this.image));
    this.isAsleep = false;
    const { firstByteMs, value } = await this.sandbox.call(path);
    return { firstByteMs: restoreMs + firstByteMs, value };
  };

  /** Gives the time of the checkpoint alone. Its next bundle and FIFOs are made here too. */
  readonly sleep = async (): Promise<number> => {
    const older = this.image;
    this.image = this.bench.directory();
    const [checkpointMs] = await timed(() => this.sandbox.checkpoint(this.image));
    await this.sandbox.destroy();
    await removeTree(older);
    // Or it would be written out during a later sample.
    await syncTree(this.image);
    this.sandbox = this.program.bundle(this.data);
    this.isAsleep = true;
    return checkpointMs;
  };
}
