import { backoff, pause } from '#concurrency';
import { present } from '#domain';
import { messageOf, TorporError } from '#errors';
import type { Container } from '#protocol';
import type { Sandbox } from '#sandbox';
import { statusOf } from './http-call.js';

const attemptLimitMs = 5000;

/** Resolves when every container's wakeup probe has answered 200. */
export async function awaitProbes(
  sandbox: Sandbox,
  containers: Container[],
  signal: AbortSignal,
): Promise<void> {
  await Promise.all(
    containers.filter(({ wakeupProbe }) => wakeupProbe).map((container) => poll(sandbox, container, signal)),
  );
}

async function poll(sandbox: Sandbox, { name, wakeupProbe }: Container, signal: AbortSignal): Promise<void> {
  const { httpGet, timeoutSeconds } = present(wakeupProbe);
  const action = present(httpGet);
  const giveUpAt = performance.now() + timeoutSeconds * 1000;
  for (let attempt = 0; ; attempt++) {
    const limit = AbortSignal.timeout(
      Math.ceil(Math.max(100, Math.min(attemptLimitMs, giveUpAt - performance.now()))),
    );
    const answer = await statusOf(sandbox, action, limit).catch((error) =>
      limit.aborted ? 'no answer' : messageOf(error),
    );
    if (answer === 200) return;
    if (performance.now() >= giveUpAt) {
      throw new TorporError({
        code: 'FAILED_PRECONDITION',
        reason: 'PROBE_TIMED_OUT',
        message:
          `the wakeup probe of its container "${name}", GET ${action.path} on port ${action.port}, did not get ` +
          `200 within ${timeoutSeconds} s. The last try got: ${answer}`,
      });
    }
    await pause(backoff(attempt, 5, 40), signal);
  }
}
