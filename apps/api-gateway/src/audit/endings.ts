import type { Conclude } from '#audit';
import { lackOf } from '#authentication';
import { hasCode, TorporError } from '#errors';
import type { ApiCall } from '../transport/api-call.js';

export type Ending = Parameters<Conclude>[0];

/** Without the error's message, which may quote the request or what a sandbox printed. */
export function endingBy(error: unknown, { peerAddress }: ApiCall): Ending {
  const { code, reason } = error instanceof TorporError ? error : { code: 'INTERNAL', reason: 'INTERNAL' };
  const isDenial = hasCode(error, 'PERMISSION_DENIED', 'UNAUTHENTICATED');
  return {
    outcome: isDenial ? 'denied' : 'error',
    message: code === reason ? code : `${code}: ${reason}`,
    metadata: { reason, ...(isDenial && { source: peerAddress }), ...lackOf(error) },
  };
}

/** Passes a call's replies on, and tells `end` once how the call ended. */
export function reportingEnd(
  replies: AsyncGenerator,
  call: ApiCall,
  end: (ending: Ending) => Promise<void>,
): AsyncGenerator {
  const { signal } = call;
  // A generator that is never asked for a value runs no `finally`.
  const endUnread = (): void => void end(endingBy(signal.reason, call));
  if (signal.aborted) endUnread();
  else signal.addEventListener('abort', endUnread, { once: true });

  async function* read(): AsyncGenerator {
    signal.throwIfAborted();
    signal.removeEventListener('abort', endUnread);
    let ending: Ending = { outcome: 'error', message: 'CANCELLED' };
    try {
      yield* replies;
      ending = { outcome: 'success' };
    } catch (error) {
      ending = endingBy(error, call);
      throw error;
    } finally {
      await end(ending);
    }
  }
  return read();
}
