import { messageOf, TorporError } from '#errors';
import { createGvisorDriver, type SandboxDriver } from '#sandbox';
import { loggerFor } from '#telemetry';
import type { WorkerConfig } from './worker-config.js';

const log = loggerFor('worker');

/** Without limits one actor can take all the memory of the others, so that must be asked for. */
export async function openDriver(config: WorkerConfig): Promise<SandboxDriver> {
  const driver = await createGvisorDriver({
    stateDirectory: config.path('sandboxes'),
    timeoutMs: config.runscTimeoutMs,
    spares: config.spareSandboxes,
    onSpareFailure: (err) => log.warn({ err }, `A spare sandbox was given up: ${messageOf(err)}`),
  });
  if (!driver.limitsWarning) return driver;
  if (!config.allowsUnlimited) {
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'LIMITS_NOT_ENFORCED',
      message: `The worker does not start. ${driver.limitsWarning} Or set TORPOR_WORKER_ALLOW_UNLIMITED=true to run without limits.`,
    });
  }
  log.warn(driver.limitsWarning);
  return driver;
}
