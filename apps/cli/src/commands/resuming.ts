import { ConnectError } from '@connectrpc/connect';
import { backoff, pause } from '#concurrency';
import { hasCode, messageOf, TorporError } from '#errors';
import { remark } from '../output/terminal.js';

/** Opens a stream, at its start or after a cursor. */
type Open<Response extends { cursor: unknown }> = (
  cursor: Response['cursor'] | undefined,
  signal: AbortSignal,
) => AsyncIterable<Response>;

/** The gateway speaks every 5 s, but may itself wait 20 s for the log. */
const silenceLimitMs = 30_000;

/** A stream's responses. A broken stream is taken up at its cursor, for up to `patienceMs` each time. */
export async function* resuming<Response extends { cursor: unknown }>(
  open: Open<Response>,
  patienceMs: number,
  describeLoss: (cursor: Response['cursor']) => string = () => 'Lost the stream',
): AsyncGenerator<Response> {
  let cursor: Response['cursor'] | undefined;
  let outage: { since: number; attempts: number } | undefined;
  for (;;) {
    try {
      for await (const response of untilSilent((signal) => open(cursor, signal))) {
        if (outage) remark('Connected again.');
        [cursor, outage] = [response.cursor, undefined];
        yield response;
      }
      return;
    } catch (error) {
      if (cursor === undefined || !isOutage(error)) throw error;
      if (!outage) remark(`${describeLoss(cursor)}, and trying again: ${messageOf(error)}`);
      outage ??= { since: performance.now(), attempts: 0 };
      if (performance.now() - outage.since > patienceMs) throw error;
      await pause(backoff(outage.attempts++, 100, 2000));
    }
  }
}

/** A stream that is cut in mid-message fails with a code of the client library's choosing, and no reason. */
const isOutage = (error: unknown): boolean =>
  hasCode(error, 'UNAVAILABLE') || !ConnectError.from((error as Error).cause).metadata.has('torpor-reason');

async function* untilSilent<Response>(
  open: (signal: AbortSignal) => AsyncIterable<Response>,
): AsyncGenerator<Response> {
  const call = new AbortController();
  const watch = (): NodeJS.Timeout => setTimeout(() => call.abort(), silenceLimitMs);
  let silence = watch();
  try {
    for await (const response of open(call.signal)) {
      // The time that a slow reader of the output takes is not the gateway's silence.
      clearTimeout(silence);
      yield response;
      silence = watch();
    }
  } catch (error) {
    throw call.signal.aborted ? fellSilent() : error;
  } finally {
    clearTimeout(silence);
    call.abort();
  }
}

const fellSilent = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'STREAM_SILENT',
    message: `The gateway has sent nothing for ${silenceLimitMs / 1000} s.`,
  });
