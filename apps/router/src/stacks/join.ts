import type { TunnelStream } from '#tunnel';

/** How long one end gets to read the rest once the other has closed. */
const lingerMs = 60_000;

/** Joins two tunnels without looking into them, each direction to its own end, until both have closed. */
export async function join(one: TunnelStream, other: TunnelStream, silenceLimitMs: number): Promise<void> {
  one.setTimeout(silenceLimitMs, () => {
    one.abandon();
    other.abandon();
  });
  await Promise.all([pass(one, other), pass(other, one)]);
}

function pass(from: TunnelStream, to: TunnelStream): Promise<void> {
  from.allowHalfOpen = true;
  return new Promise((resolve) => {
    const closed = (): void => {
      if (from.readableEnded && !to.destroyed) {
        to.unpipe(from).resume().destroySoon();
        to.setTimeout(lingerMs, () => to.abandon());
      } else to.abandon();
      resolve();
    };
    if (from.destroyed) closed();
    else from.once('close', closed).pipe(to);
  });
}
