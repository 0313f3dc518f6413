import type { Output } from './driver.js';

const maxBytes = 8 * 1024;

/** Far more than can come in the moment before somebody listens. */
const maxUnheardBytes = 1024 * 1024;

/** The end of what a sandbox's programs printed. It also hands all of that to a listener. */
export class OutputTail {
  private bytes: Buffer = Buffer.alloc(0);
  private listener: ((output: Output) => void) | undefined;
  private readonly unheard: Output[] = [];
  private unheardBytes = 0;

  /** For text that no program has printed just now. */
  append(output: Buffer | string): void {
    const added = typeof output === 'string' ? Buffer.from(output) : output;
    this.bytes = Buffer.concat([this.bytes, added.subarray(-maxBytes)]).subarray(-maxBytes);
  }

  record(output: Output): void {
    this.append(output.bytes);
    if (this.listener) this.listener(output);
    else if (this.unheardBytes < maxUnheardBytes) {
      this.unheard.push(output);
      this.unheardBytes += Math.max(output.bytes.length, 1024);
    }
  }

  listen(listener: (output: Output) => void): void {
    this.listener = listener;
    for (const output of this.unheard.splice(0)) listener(output);
  }

  toString(): string {
    return this.bytes.toString();
  }
}
