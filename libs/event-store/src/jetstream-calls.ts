import { ErrorCode, NatsError } from 'nats';
import { backoff, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';

export const apiErrors = {
  noConsumer: 10014,
  noMessage: 10037,
  noSuchSequence: 10043,
  messageTooLarge: 10054,
  deleteFailed: 10057,
  streamNameTaken: 10058,
  noStream: 10059,
  wrongLastSequence: 10071,
  notClustered: 10074,
  otherWriteUnderWay: 10164,
};

/** Short, since a request to a leader that has died is never answered, and its successor needs a new one. */
export const requestTimeoutMs = 3000;

/** Outlasts an election (up to 9 s), and the 15 s in which a client finds that its server is frozen. */
export const patienceMs = 20_000;

export const isApiError = (error: unknown, ...codes: number[]): boolean =>
  error instanceof NatsError && codes.includes(error.api_error?.err_code ?? 0);

/** Whether a conditional write lost to another. A cluster of newer servers also refuses it while the other is under way. */
export const isWriteConflict = (error: unknown): boolean =>
  isApiError(error, apiErrors.wrongLastSequence, apiErrors.otherWriteUnderWay);

/** For `catch`: these errors mean that there is no such thing. */
export const absentIf =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!isApiError(error, ...codes)) throw error;
  };

const hopeless: string[] = [ErrorCode.ConnectionClosed, ErrorCode.MaxPayloadExceeded];

const isHopeless = (error: unknown): boolean =>
  isApiError(error, apiErrors.messageTooLarge, apiErrors.notClustered) ||
  (error instanceof NatsError && hopeless.includes(error.code));

/** Repeats a request, which must be safe to repeat, until JetStream answers it or the time is up. */
export async function patiently<Result>(
  request: (attempt: number) => Promise<Result>,
  limitMs = patienceMs,
): Promise<Result> {
  const giveUpAt = performance.now() + limitMs;
  for (let attempt = 0; ; attempt++) {
    try {
      return await request(attempt);
    } catch (error) {
      if (error instanceof TorporError) throw error;
      // The second attempt is owed even so: this process may itself have been frozen.
      if (isHopeless(error) || (attempt > 0 && performance.now() > giveUpAt)) throw logUnavailable(error);
      await pause(backoff(attempt, 50, 500));
    }
  }
}

export const logUnavailable = (cause: unknown): TorporError =>
  cause instanceof TorporError
    ? cause
    : new TorporError({
        code: 'UNAVAILABLE',
        reason: 'LOG_UNAVAILABLE',
        message: `The event log did not answer (${messageOf(cause)}). Check NATS, then try again.`,
        cause,
      });
