/** Maps in order, with up to `width` calls under way. None outlives the generator. */
export async function* mapAhead<T, R>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  map: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  const underWay: Promise<R>[] = [];
  try {
    for await (const item of items) {
      const result = map(item);
      // A failure is reported when its turn comes.
      result.catch(() => {});
      underWay.push(result);
      if (underWay.length >= width) yield* underWay.splice(0, 1);
    }
    yield* underWay;
  } finally {
    await Promise.allSettled(underWay);
  }
}
