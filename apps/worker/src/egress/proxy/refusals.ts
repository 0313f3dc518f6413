import { type StatusCode, TorporError } from '#errors';

const refusal =
  (code: StatusCode, reason: string) =>
  (message: string): TorporError =>
    new TorporError({ code, reason, message });

type Refusal = (message: string) => TorporError;

export const denied: Refusal = refusal('PERMISSION_DENIED', 'EGRESS_DENIED');
export const addressRefused: Refusal = refusal('PERMISSION_DENIED', 'EGRESS_ADDRESS_REFUSED');
export const badRequest: Refusal = refusal('INVALID_ARGUMENT', 'EGRESS_BAD_REQUEST');
export const overLimit: Refusal = refusal('RESOURCE_EXHAUSTED', 'EGRESS_LIMIT');
export const unavailable: Refusal = refusal('UNAVAILABLE', 'EGRESS_UNAVAILABLE');
export const upstreamFailed: Refusal = refusal('UNKNOWN', 'EGRESS_UPSTREAM_FAILED');
export const upstreamSilent: Refusal = refusal('DEADLINE_EXCEEDED', 'EGRESS_UPSTREAM_SILENT');

const statuses: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 429,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

export const httpStatusOf = ({ code }: TorporError): number => statuses[code] ?? 502;

/** Of another error it tells only the code, since a message may hold an address or a header. */
export function explained(error: unknown, hostname = 'the server'): TorporError {
  if (error instanceof TorporError) return error;
  const { code = 'it broke off' } = (error ?? {}) as { code?: unknown };
  return upstreamFailed(`The connection to ${hostname} failed (${code}).`);
}
