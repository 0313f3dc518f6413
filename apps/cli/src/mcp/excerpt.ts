/** The start and the end of a text of any length, in bounded memory. */
export class Excerpt {
  private head = '';
  private tail = '';
  private length = 0;

  /** The end gets most of the room, since that is where a failure shows. */
  constructor(
    private readonly headLimit = 4000,
    private readonly tailLimit = 12_000,
  ) {}

  add(text: string): void {
    const room = this.headLimit - this.head.length;
    this.head += text.slice(0, room);
    this.tail = (this.tail + text.slice(room)).slice(-this.tailLimit);
    this.length += text.length;
  }

  get isCut(): boolean {
    return this.length > this.headLimit + this.tailLimit;
  }

  toString(): string {
    if (!this.isCut) return this.head + this.tail;
    // Half of a surrogate pair is not text, and some models' APIs refuse it.
    const head = this.head.replace(/[\ud800-\udbff]$/, '');
    const tail = this.tail.replace(/^[\udc00-\udfff]/, '');
    return `${head}\n[… ${this.length - head.length - tail.length} characters left out …]\n${tail}`;
  }
}
