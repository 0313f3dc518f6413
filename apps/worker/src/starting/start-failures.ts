import { cannotMountReason, diskLimitReason } from '#domain';
import { hasCode, hasReason, isHostFault, messageOf, TorporError } from '#errors';
import type { Verdict } from '../instances/instance.js';

/** The saved state is sound, and another worker or a later release can restore it. */
const mismatches = ['INCOMPATIBLE_CPU', 'SNAPSHOT_TOO_NEW', 'CHECKPOINT_TOO_NEW'];

/** A fault of the store or this machine says nothing about the actor, which stays asleep and can try again. */
export function verdictOf(error: unknown): Verdict {
  const message = `It could not be started: ${messageOf(error)}`;
  const reason = error instanceof TorporError ? error.reason : 'START_FAILED';
  if ([...mismatches, diskLimitReason, cannotMountReason].includes(reason))
    return { refusal: { code: 'FAILED_PRECONDITION', reason, message } };
  // Its image had to be pulled, and does not fit.
  if (reason === 'QUOTA_STORED_BYTES') return { refusal: { code: 'RESOURCE_EXHAUSTED', reason, message } };
  // runsc compares more features than `checkCpu` does, also before anything runs.
  if (hasReason(error, 'SANDBOX_RUNTIME_FAILED') && message.includes('incompatible FeatureSet'))
    return { refusal: { code: 'FAILED_PRECONDITION', reason: 'INCOMPATIBLE_CPU', message } };
  if (hasCode(error, 'UNAVAILABLE') || isHostFault(error)) {
    const named = [
      'DISK_FULL',
      'DISK_FAILED',
      'KEYS_UNAVAILABLE',
      'MOUNTS_UNAVAILABLE',
      'STORE_UNAVAILABLE',
    ].includes(reason);
    return { refusal: { code: 'UNAVAILABLE', reason: named ? reason : 'START_FAILED', message } };
  }
  return { crash: { reason, message } };
}
