const keptBytes = 8 * 1024;
const mask = '[secret]';

/** The end of an output, without the secrets in it, even where the cut goes through one. */
export class MaskedTail {
  private readonly secrets: Buffer[];
  private readonly room: number;
  private bytes = Buffer.alloc(0);

  constructor(secrets: string[]) {
    // A value from a file often ends in a line feed, which a program drops.
    this.secrets = secrets.map((secret) => Buffer.from(secret.trim())).filter(({ length }) => length > 0);
    this.room = keptBytes + Math.max(0, ...this.secrets.map(({ length }) => length));
  }

  append(piece: Uint8Array): void {
    this.bytes = Buffer.concat([this.bytes, piece]).subarray(-this.room);
  }

  get text(): string {
    const { bytes } = this;
    const hidden = new Uint8Array(bytes.length);
    for (const secret of this.secrets)
      for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, at + 1))
        hidden.fill(1, at, at + secret.length);
    let text = '';
    for (let from = Math.max(0, bytes.length - keptBytes); from < bytes.length; ) {
      const change = hidden.indexOf(hidden[from] ? 0 : 1, from);
      const to = change < 0 ? bytes.length : change;
      text += hidden[from] ? mask : bytes.toString('utf8', from, to);
      from = to;
    }
    return Buffer.from(text).subarray(-keptBytes).toString();
  }
}
