/** How many things each key has under way. A key that has none takes no memory. */
export class Counts<Key = string> {
  private readonly byKey = new Map<Key, number>();

  of(key: Key): number {
    return this.byKey.get(key) ?? 0;
  }

  add(key: Key, step: 1 | -1): void {
    const count = this.of(key) + step;
    if (count > 0) this.byKey.set(key, count);
    else this.byKey.delete(key);
  }

  keys(): Iterable<Key> {
    return this.byKey.keys();
  }
}
