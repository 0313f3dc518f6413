import { hasCode, isSystemError, messageOf, TorporError } from '#errors';
import type { Verdict } from './instance.js';

/** A fault of the store or this disk says nothing about the actor, which stays asleep and can try again. */
export function verdictOf(error: unknown): Verdict {
  const message = `It could not be started: ${messageOf(error)}`;
  if (hasCode(error, 'UNAVAILABLE') || isSystemError(error, 'ENOSPC', 'EDQUOT', 'EMFILE')) {
    return { refusal: { code: 'UNAVAILABLE', reason: 'START_FAILED', message } };
  }
  return { crash: { reason: error instanceof TorporError ? error.reason : 'START_FAILED', message } };
}
