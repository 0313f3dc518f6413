import { type StatusCode, statusNumber, TorporError } from '#errors';
import type { Fields } from '#http-fields';
import { RateLimited } from '#rate-limit';

const statusByCode: Partial<Record<StatusCode, number>> = {
  NOT_FOUND: 404,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 503,
  FAILED_PRECONDITION: 503,
  ABORTED: 503,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

const statusByReason: Record<string, number> = {
  BAD_CONNECT: 400,
  BAD_REQUEST: 400,
  PORT_CLOSED: 502,
  BROKEN_ANSWER: 502,
  RATE_LIMITED: 429,
  QUOTA_RUNNING_ACTORS: 429,
  QUOTA_STORED_BYTES: 507,
};

const statusOf = ({ code, reason }: TorporError): number =>
  statusByReason[reason] ?? statusByCode[code] ?? 500;

/** A program's output and an operator's notes are not for everyone who may call the actor. */
const discreetTexts: Record<string, string> = {
  ACTOR_CRASHED: 'The actor has crashed. `torpor describe actor` shows why.',
  ACTOR_HELD: 'An operator holds the actor asleep. `torpor describe actor` shows why.',
  QUOTA_RUNNING_ACTORS:
    'The actor cannot wake: its atespace has reached its quota "runningActors". Try again.',
  QUOTA_STORED_BYTES:
    'The actor cannot wake: its atespace has reached its quota "storedBytes". `torpor describe actor` shows the way out.',
};

const textOf = ({ reason, message }: TorporError): string => discreetTexts[reason] ?? message;

/** For an error that goes back to a caller through another service. */
export const discreet = (error: unknown): unknown =>
  error instanceof TorporError ? new TorporError({ ...error, message: textOf(error) }) : error;

/** `torpor-reason` tells an answer in the actor's stead from one of its own. */
function marksOf(error: TorporError): Fields {
  const marks: Fields = [['torpor-reason', error.reason]];
  const seconds = error instanceof RateLimited ? error.retryAfterSeconds : 1;
  return [429, 503].includes(statusOf(error)) ? [...marks, ['retry-after', String(seconds)]] : marks;
}

export function httpRefusal(error: TorporError): { status: number; fields: Fields; body: Buffer } {
  const body = Buffer.from(`${textOf(error)}\n`);
  const fields: Fields = [
    ['content-type', 'text/plain; charset=utf-8'],
    ['content-length', String(body.length)],
    ['x-content-type-options', 'nosniff'],
    ...marksOf(error),
  ];
  return { status: statusOf(error), fields, body };
}

/** The trailers of a refused call. What HTTP calls 503 is UNAVAILABLE, the code that gRPC clients retry. */
export const grpcRefusal = (error: TorporError): Fields => [
  ['grpc-status', String(statusNumber(statusOf(error) === 503 ? 'UNAVAILABLE' : error.code))],
  // The detour through bytes replaces half a surrogate pair, which cannot be encoded.
  ['grpc-message', encodeURI(Buffer.from(textOf(error)).toString())],
  ...marksOf(error),
];
