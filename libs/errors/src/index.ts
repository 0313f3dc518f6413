/** The gRPC status names, in the order of their numbers (CANCELLED is 1). */
export const statusCodes = [
  'CANCELLED',
  'UNKNOWN',
  'INVALID_ARGUMENT',
  'DEADLINE_EXCEEDED',
  'NOT_FOUND',
  'ALREADY_EXISTS',
  'PERMISSION_DENIED',
  'RESOURCE_EXHAUSTED',
  'FAILED_PRECONDITION',
  'ABORTED',
  'OUT_OF_RANGE',
  'UNIMPLEMENTED',
  'INTERNAL',
  'UNAVAILABLE',
  'DATA_LOSS',
  'UNAUTHENTICATED',
] as const;

export type StatusCode = (typeof statusCodes)[number];

export const statusNumber = (code: StatusCode): number => statusCodes.indexOf(code) + 1;

export const statusName = (number: number): StatusCode => statusCodes[number - 1] ?? 'UNKNOWN';

export type Failure = {
  code: StatusCode;
  /** A stable UPPER_SNAKE name for programs to branch on. */
  reason: string;
  /** Names the thing, the cause and the way out. Never holds a secret. */
  message: string;
};

/** A failure that Torpor expects and can explain. Anything else that is thrown is a bug or an outage. */
export class TorporError extends Error implements Failure {
  override readonly name = 'TorporError';
  readonly code: StatusCode;
  readonly reason: string;

  constructor({ code, reason, message, cause }: Failure & { cause?: unknown }) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.reason = reason;
  }
}

/** For an environment variable that is missing or wrong. */
export const misconfigured = (fault: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONFIGURATION',
    message: `Correct the environment: ${fault}.`,
  });

export const hasCode = (error: unknown, ...codes: StatusCode[]): error is TorporError =>
  error instanceof TorporError && codes.includes(error.code);

export const hasReason = (error: unknown, ...reasons: string[]): error is TorporError =>
  error instanceof TorporError && reasons.includes(error.reason);

/** Whether this is one of Node's system errors, such as ENOENT. */
export const isSystemError = (error: unknown, ...codes: string[]): boolean =>
  codes.includes(String((error as { code?: unknown } | null)?.code));

/** Whether this machine's disk or memory failed or ran out, which says nothing of what was being worked on. */
export const isHostFault = (error: unknown): boolean =>
  isSystemError(error, 'ENOSPC', 'EDQUOT', 'EIO', 'EROFS', 'EMFILE', 'ENFILE', 'ENOMEM');

export const messageOf = (error: unknown): string =>
  String((error as { message?: unknown } | null)?.message || error);

/** Its status as gRPC's libraries spell it, such as ResourceExhausted: the `error.type` of metrics. */
export const errorTypeOf = (error: unknown): string =>
  (error instanceof TorporError ? error.code : 'INTERNAL')
    .toLowerCase()
    .replace(/(?:^|_)(.)/g, (_, initial: string) => initial.toUpperCase());
