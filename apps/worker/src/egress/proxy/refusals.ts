import { type StatusCode, TorporError } from '#errors';

const refusal =
  (code: StatusCode, reason: string) =>
  (message: string): TorporError =>
    new TorporError({ code, reason, message });

type Refusal = (message: string) => TorporError;

export const denied: Refusal = refusal('PERMISSION_DENIED', 'EGRESS_DENIED');
export const badRequest: Refusal = refusal('INVALID_ARGUMENT', 'EGRESS_BAD_REQUEST');
export const overLimit: Refusal = refusal('RESOURCE_EXHAUSTED', 'EGRESS_LIMIT');
export const unavailable: Refusal = refusal('UNAVAILABLE', 'EGRESS_UNAVAILABLE');

const statuses: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 429,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

export const httpStatusOf = ({ code }: TorporError): number => statuses[code] ?? 502;
