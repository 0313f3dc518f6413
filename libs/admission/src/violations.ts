import { TorporError } from '#errors';

/** `path` is in protobuf's names, such as actor_template.containers[0].image; empty for the whole request. */
export type Violation = { path: string; cause: string };

/** gRPC carries the message in a header, percent-encoded, and some clients take only 8 KiB of headers. */
export const maxViolationsShown = 20;
const maxPathLength = 120;

export const joinPath = (...parts: string[]): string => parts.filter(Boolean).join('.');

function describe({ path, cause }: Violation): string {
  // A map key is part of the path, and is the caller's text.
  const printable = path.replace(/[^ -~]/g, '?');
  const shown = printable.length > maxPathLength ? `${printable.slice(0, maxPathLength)}...` : printable;
  return shown ? `${shown}: ${cause}` : cause;
}

export class InvalidRequest extends TorporError {
  constructor(readonly violations: Violation[]) {
    const lines = violations.slice(0, maxViolationsShown).map(describe);
    if (violations.length > maxViolationsShown) lines.push('and more');
    super({ code: 'INVALID_ARGUMENT', reason: 'INVALID_REQUEST', message: lines.join('; ') });
  }
}

/** The first violations, enough to tell whether there are more than can be shown. */
export function firstOf(violations: Iterable<Violation>): Violation[] {
  const first: Violation[] = [];
  for (const violation of violations) {
    if (first.push(violation) > maxViolationsShown) break;
  }
  return first;
}
