import { backoff, pause } from '#concurrency';
import { present } from '#domain';
import { hasCode, messageOf, TorporError } from '#errors';
import type { Resource } from '../kinds/kind.js';
import { clearProgress } from '../output/progress-bar.js';
import { remark } from '../output/terminal.js';
import type { Session } from './session.js';

type Watch<R> = {
  watch(signal: AbortSignal): AsyncIterable<R>;
  goesOn(resource: R): boolean;
  tell(resource: R): void;
};

/** Follows work on the server until it rests, across outages. The time limit is on a wait without progress. */
export async function watchToRest<R extends Resource>(
  session: Session,
  what: string,
  { watch, goesOn, tell }: Watch<R>,
): Promise<R> {
  let latest: { version?: bigint; at: number } = { at: performance.now() };
  const isOverdue = (): boolean => performance.now() - latest.at > session.flags.timeout;
  for (let outages = 0; !isOverdue(); outages++) {
    const call = new AbortController();
    try {
      for await (const resource of watch(call.signal)) {
        if (!goesOn(resource)) return resource;
        const { version } = present(resource.metadata);
        if (version !== latest.version) latest = { version, at: performance.now() };
        if (isOverdue()) break;
        tell(resource);
      }
    } catch (error) {
      if (latest.version === undefined || hasCode(error, 'NOT_FOUND', 'PERMISSION_DENIED', 'UNAUTHENTICATED'))
        throw error;
      if (outages === 0) remark(`Lost the connection, and trying again: ${messageOf(error)}`);
      session.forgetAddress();
      await pause(backoff(outages, 100, 2000));
    } finally {
      call.abort();
      clearProgress();
    }
  }
  throw new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'WAIT_TIMED_OUT',
    message: `Stopped waiting for ${what}, which shows no progress. It goes on; --timeout allows more time.`,
  });
}
