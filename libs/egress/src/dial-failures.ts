import { TorporError } from '#errors';

export const addressRefused = (message: string): TorporError =>
  new TorporError({ code: 'PERMISSION_DENIED', reason: 'EGRESS_ADDRESS_REFUSED', message });

export const upstreamFailed = (message: string): TorporError =>
  new TorporError({ code: 'UNKNOWN', reason: 'EGRESS_UPSTREAM_FAILED', message });

export const upstreamSilent = (message: string): TorporError =>
  new TorporError({ code: 'DEADLINE_EXCEEDED', reason: 'EGRESS_UPSTREAM_SILENT', message });

/** Of another error it tells only the code, since a message may hold an address or a header. */
export function explainedUpstream(error: unknown, hostname = 'the server'): TorporError {
  if (error instanceof TorporError) return error;
  const { code = 'it broke off' } = (error ?? {}) as { code?: unknown };
  return upstreamFailed(`The connection to ${hostname} failed (${code}).`);
}
