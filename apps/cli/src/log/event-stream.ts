import type { Message } from '@bufbuild/protobuf';
import { ConnectError } from '@connectrpc/connect';
import { backoff, pause } from '#concurrency';
import { hasCode, messageOf, TorporError } from '#errors';
import type { ReadEventsRequest, ReadEventsResponse, TorporClient } from '#sdk';
import { remark } from '../output/terminal.js';

type Request = Partial<Omit<ReadEventsRequest, keyof Message>>;

/** The gateway speaks every 5 s, but may itself wait 20 s for the log. */
const silenceLimitMs = 30_000;

/** The responses to a request. A broken stream is taken up at its cursor, for up to `patienceMs` each time. */
export async function* resumingEvents(
  client: TorporClient,
  request: Request,
  patienceMs: number,
): AsyncGenerator<ReadEventsResponse> {
  let cursor: bigint | undefined;
  let outage: { since: number; attempts: number } | undefined;
  for (;;) {
    try {
      const start = cursor === undefined ? request.start : { case: 'afterSequence' as const, value: cursor };
      for await (const response of untilSilent(client, { ...request, start })) {
        if (outage) remark('Connected again.');
        [cursor, outage] = [response.cursor, undefined];
        yield response;
      }
      return;
    } catch (error) {
      if (cursor === undefined || !isOutage(error)) throw error;
      if (!outage) remark(`Lost the stream after sequence ${cursor}, and trying again: ${messageOf(error)}`);
      outage ??= { since: performance.now(), attempts: 0 };
      if (performance.now() - outage.since > patienceMs) throw error;
      await pause(backoff(outage.attempts++, 100, 2000));
    }
  }
}

/** A stream that is cut in mid-message fails with a code of the client library's choosing, and no reason. */
const isOutage = (error: unknown): boolean =>
  hasCode(error, 'UNAVAILABLE') || !ConnectError.from((error as Error).cause).metadata.has('torpor-reason');

async function* untilSilent(client: TorporClient, request: Request): AsyncGenerator<ReadEventsResponse> {
  const call = new AbortController();
  const watch = (): NodeJS.Timeout => setTimeout(() => call.abort(), silenceLimitMs);
  let silence = watch();
  try {
    for await (const response of client.log.readEvents(request, { signal: call.signal })) {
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
