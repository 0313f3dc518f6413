import { TorporError } from '#errors';

export function programFailed(title: string, printed: string): TorporError {
  // The cause comes first, and a Go stack trace may follow it.
  const why = printed.replace(/:?\s*goroutine \d+ \[.*/s, '').slice(0, 2000);
  return new TorporError({
    code: 'INTERNAL',
    reason: 'SANDBOX_RUNTIME_FAILED',
    message: `${title} failed: ${why}`,
  });
}

export const programHung = (title: string, timeoutMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'SANDBOX_RUNTIME_HUNG',
    message: `${title} hung for ${Math.round(timeoutMs / 1000)} s.`,
  });
