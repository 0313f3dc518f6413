import { resuming as resumingQuietly } from '#sdk';
import { remark } from '../output/terminal.js';

/** A stream's responses. A broken stream is taken up at its cursor, and standard error is told of both. */
export const resuming = <Response extends { cursor: unknown }>(
  open: (cursor: Response['cursor'] | undefined, signal: AbortSignal) => AsyncIterable<Response>,
  patienceMs: number,
  describeLoss: (cursor: Response['cursor']) => string = () => 'Lost the stream',
): AsyncGenerator<Response> =>
  resumingQuietly(open, {
    patienceMs,
    onLost: ({ message }, cursor) => remark(`${describeLoss(cursor)}, and trying again: ${message}`),
    onRegained: () => remark('Connected again.'),
  });
