import type { Duplex } from 'node:stream';

/** The way to one service of one container's relay. */
export type Door = {
  container: string;
  /** Aborts when the caller has gone. */
  signal: AbortSignal;
  open(): Promise<Duplex>;
  /** For a stream that was lost. Rejects if the sandbox has stopped running, and takes no notice of `signal`. */
  reopen(): Promise<Duplex>;
};
