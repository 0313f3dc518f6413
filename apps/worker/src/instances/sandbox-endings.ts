import type { Ending } from '#sandbox';
import type { Crash } from './instance.js';

export function crashOf({ cause, detail, container, exitCode, lastOutput }: Ending): Crash {
  const stories: Record<Ending['cause'], [string, string]> = {
    exited: ['PROGRAM_EXITED', `The program of its container "${container}" exited with code ${exitCode}.`],
    'out-of-memory': [
      'OUT_OF_MEMORY',
      detail ? `It went over its memory limit of ${detail}.` : "Its worker's machine ran out of memory.",
    ],
    'runtime-hung': ['SANDBOX_RUNTIME_HUNG', `Its sandbox stopped responding, and was killed. ${detail}`],
    'sandbox-died': ['SANDBOX_DIED', 'Its sandbox died.'],
  };
  const [reason, message] = stories[cause];
  return { reason, message, exitCode, lastOutput };
}
