import { messageOf, TorporError } from '#errors';

export const brokenAnswer = (cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'BROKEN_ANSWER',
    message: `The actor gave no whole answer (${messageOf(cause)}). It may have acted on the request.`,
    cause,
  });

export const silentTooLong = (limitMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'ACTOR_SILENT',
    message: `Nothing passed to or from the actor for ${limitMs / 1000} s. It may have acted on the request.`,
  });

export const badRequest = (cause: unknown): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_REQUEST',
    message: `The request cannot be passed on to the actor (${messageOf(cause)}).`,
    cause,
  });
