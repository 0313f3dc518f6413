import { hasReason, TorporError } from '#errors';
import { isAnswer } from './failures.js';
import { isPassing, wait, waitAfter } from './retries.js';

type Open<Response> = (signal: AbortSignal) => AsyncIterable<Response>;

export type ResumeOptions<Cursor> = {
  /** How long to keep trying, each time that the stream breaks. */
  patienceMs: number;
  /** False for a stream that sends nothing while it has nothing to say. */
  hasHeartbeat?: boolean;
  signal?: AbortSignal;
  onLost?(error: TorporError, cursor: Cursor): void;
  onRegained?(): void;
};

/** The gateway speaks every 5 s, but may itself wait 20 s for the log. */
const silenceLimitMs = 30_000;

const fellSilent = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'STREAM_SILENT',
    message: `The gateway has sent nothing for ${silenceLimitMs / 1000} s.`,
  });

/** A stream's responses. Leaving the loop cancels the call, which a raw client's stream would leave open. */
export async function* responsesOf<Response>(
  open: Open<Response>,
  { signal, hasHeartbeat }: { signal?: AbortSignal; hasHeartbeat?: boolean },
): AsyncGenerator<Response> {
  const call = new AbortController();
  const abort = (): void => call.abort(signal?.reason);
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  const listen = (): NodeJS.Timeout | undefined =>
    hasHeartbeat ? setTimeout(() => call.abort(fellSilent()), silenceLimitMs) : undefined;
  let silence = listen();
  try {
    for await (const response of open(call.signal)) {
      // The time that a slow reader takes is not the gateway's silence.
      clearTimeout(silence);
      yield response;
      silence = listen();
    }
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener('abort', abort);
    call.abort();
  }
}

/** A stream that is cut in mid-message fails with a code of the client library's choosing, and no reason. */
const isOutage = (error: unknown): error is TorporError =>
  error instanceof TorporError &&
  (isPassing(error) || !(isAnswer(error) || hasReason(error, 'CLIENT_CLOSED')));

/** A stream's responses. One that breaks is opened again at its last cursor, if it has given one. */
export async function* resuming<Response extends { cursor: unknown }>(
  open: (cursor: Response['cursor'] | undefined, signal: AbortSignal) => AsyncIterable<Response>,
  { patienceMs, hasHeartbeat = true, signal, onLost, onRegained }: ResumeOptions<Response['cursor']>,
): AsyncGenerator<Response> {
  let cursor: Response['cursor'] | undefined;
  let outage: { since: number; attempts: number } | undefined;
  for (;;) {
    try {
      for await (const response of responsesOf((call) => open(cursor, call), { signal, hasHeartbeat })) {
        if (outage) onRegained?.();
        [cursor, outage] = [response.cursor, undefined];
        yield response;
      }
      return;
    } catch (error) {
      if (cursor === undefined || cursor === '' || signal?.aborted || !isOutage(error)) throw error;
      if (!outage) onLost?.(error, cursor);
      outage ??= { since: performance.now(), attempts: 0 };
      if (performance.now() - outage.since >= patienceMs) throw error;
      await wait(waitAfter(error, outage.attempts++), signal);
    }
  }
}
