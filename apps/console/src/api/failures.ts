import { Code, ConnectError } from '@connectrpc/connect';

export const hasCode = (error: unknown, ...codes: Code[]): boolean =>
  error instanceof ConnectError && codes.includes(error.code);

/** The stable name of a refusal, such as ACTOR_CRASHED. Only the gateway's own answers have one. */
export const reasonOf = (error: unknown): string | undefined =>
  (error instanceof ConnectError && error.metadata.get('torpor-reason')) || undefined;

/** That is how `fetch` fails when nothing answers. */
const isUnanswered = (error: unknown): boolean =>
  error instanceof ConnectError && error.cause instanceof TypeError;

export const isPassing = (error: unknown): boolean => isUnanswered(error) || hasCode(error, Code.Unavailable);

export function messageOf(error: unknown): string {
  if (isUnanswered(error)) return 'The gateway does not answer. Check that Torpor is running.';
  return ConnectError.from(error).rawMessage;
}
