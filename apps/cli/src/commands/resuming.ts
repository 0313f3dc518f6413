import { resuming as resumingQuietly } from '#sdk';
import { remark } from '../output/terminal.js';
import type { Session } from './session.js';

/** A stream's responses. A broken stream is taken up at its cursor, and standard error is told of both. */
export function resuming<Response extends { cursor: unknown }>(
  session: Session,
  open: (cursor: Response['cursor'] | undefined, signal: AbortSignal) => AsyncIterable<Response>,
  describeLoss: (cursor: Response['cursor']) => string = () => 'Lost the stream',
): AsyncGenerator<Response> {
  const reopen: typeof open = (cursor, signal) => {
    if (cursor !== undefined) session.forgetAddress();
    return open(cursor, signal);
  };
  return resumingQuietly(reopen, {
    patienceMs: session.flags.timeout,
    onLost: ({ message }, cursor) => remark(`${describeLoss(cursor)}, and trying again: ${message}`),
    onRegained: () => remark('Connected again.'),
  });
}
