import type { TunnelStream } from '#tunnel';

/** As long as the caller's worker allows. A pool that was cut sooner would reconnect, and never let its actor idle. */
const silenceLimitMs = 60 * 60_000;
/** How long one end gets to read the rest once the other has closed. */
const lingerMs = 60_000;

/** Joins two tunnels without looking into them, each direction to its own end, until both have closed. */
export async function join(one: TunnelStream, other: TunnelStream): Promise<void> {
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
