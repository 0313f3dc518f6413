type Tally = { blobs: number; bytes: number; bytesOfEnded: number };

/** Counts the bytes on their way to the store, which nothing else knows of until their blob is whole. */
export class Arrivals {
  private readonly tallies = new Map<string, Tally>();

  /** `count` adds to this blob, and gives the bytes of all the atespace's blobs that have overlapped with it. */
  async during<Result>(
    atespace: string,
    receive: (count: (bytes: number) => number) => Promise<Result>,
  ): Promise<Result> {
    const tally = this.tallies.get(atespace) ?? { blobs: 0, bytes: 0, bytesOfEnded: 0 };
    this.tallies.set(atespace, tally);
    tally.blobs++;
    const earlier = tally.bytesOfEnded;
    let own = 0;
    try {
      return await receive((bytes) => {
        own += bytes;
        tally.bytes += bytes;
        return tally.bytes - earlier;
      });
    } finally {
      tally.bytesOfEnded += own;
      if (--tally.blobs === 0) this.tallies.delete(atespace);
    }
  }
}
