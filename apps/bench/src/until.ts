import { pause } from '#concurrency';

/** Polls, so it is for the waits between measurements. `what` ends the sentence "It waited in vain for". */
export async function until(what: string, holds: () => Promise<boolean>, limitMs = 180_000): Promise<void> {
  for (const deadline = performance.now() + limitMs; !(await holds()); await pause(20)) {
    if (performance.now() > deadline) throw new Error(`It waited in vain for ${what}.`);
  }
}
