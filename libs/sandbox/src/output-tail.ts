const maxBytes = 8 * 1024;

/** The end of what a sandbox's programs printed. */
export class OutputTail {
  private bytes: Buffer = Buffer.alloc(0);

  append(output: Buffer | string): void {
    const added = typeof output === 'string' ? Buffer.from(output) : output;
    this.bytes = Buffer.concat([this.bytes, added.subarray(-maxBytes)]).subarray(-maxBytes);
  }

  toString(): string {
    return this.bytes.toString();
  }
}
