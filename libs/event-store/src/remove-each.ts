const removalsAtOnce = 16;

/** Removes messages a few at a time, so that commands still get their turn at the stream. */
export async function removeEach(
  sequences: number[],
  remove: (sequence: number) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  for (let start = 0; start < sequences.length; start += removalsAtOnce) {
    signal.throwIfAborted();
    await Promise.all(sequences.slice(start, start + removalsAtOnce).map(remove));
  }
}
