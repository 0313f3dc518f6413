import type { ServerResponse } from 'node:http';
import type { StatusCode, TorporError } from '#errors';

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

const faultsOfTheActor = ['PORT_CLOSED', 'BROKEN_ANSWER'];

/** Answers in the actor's stead. The `torpor-reason` header tells such an answer from one of its own. */
export function refuse(response: ServerResponse, { code, reason, message }: TorporError): void {
  if (response.headersSent) return void response.destroy();
  const status = faultsOfTheActor.includes(reason) ? 502 : (statusByCode[code] ?? 500);
  response.writeHead(status, {
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
    'torpor-reason': reason,
    ...(status === 503 && { 'retry-after': '1' }),
  });
  // A crash report holds the program's output, which is not for everyone who may call it.
  const text = reason === 'ACTOR_CRASHED' ? 'The actor has crashed. `torpor get actor` shows why.' : message;
  response.end(`${text}\n`);
}
