import { unlessAborted } from '#concurrency';
import { TorporError } from '#errors';
import type { Caller } from '../callers/caller.js';
import { isGrpcCall } from '../callers/http2-caller.js';
import type { Connection, Outcome } from '../reuse/lane.js';
import { brokenAnswer } from './failures.js';
import { forwardGrpc } from './grpc.js';
import { forwardHttp } from './http.js';
import type { Splice } from './splice.js';

/** Sends one request through a connection to its actor, relays the answer, and releases the connection. */
export async function forward(
  caller: Caller,
  connection: Connection,
  silenceLimitMs: number,
  join: Splice,
): Promise<void> {
  const { signal } = caller.stop;
  let outcome: Outcome = 'spent';
  try {
    signal.throwIfAborted();
    // Said here, since many programs never say it, and a caller that is refused has still sent no body.
    if (caller.headers.expect?.toLowerCase() === '100-continue') caller.inform(100, []);
    if (isGrpcCall(caller))
      await unlessAborted(forwardGrpc(caller, connection.stream, silenceLimitMs), signal);
    else outcome = await unlessAborted(forwardHttp(caller, connection, silenceLimitMs, join), signal);
  } catch (cause) {
    if (cause instanceof TorporError) throw cause;
    outcome = 'broken';
    throw brokenAnswer(cause);
  } finally {
    if (caller.body?.readableEnded === false) connection.stream.abandon();
    connection.release(outcome);
    // An actor may answer before it has read the request, and the caller may not read until it has sent it.
    caller.body?.unpipe().resume();
  }
}
