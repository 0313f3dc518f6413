import { ConnectError } from '@connectrpc/connect';
import { statusName, TorporError } from '#errors';
import { howToStart, type Target } from './target.js';

const reasonHeader = 'torpor-reason';

type NetworkFailure = { code: string; syscall?: string };

/** What Node said of a failure of the connection itself, such as ECONNREFUSED. */
function networkFailureOf(error: unknown): NetworkFailure | undefined {
  if (!error || typeof error !== 'object') return undefined;
  const { code, syscall, cause } = error as { code?: unknown; syscall?: string; cause?: unknown };
  return typeof code === 'string' ? { code, syscall } : networkFailureOf(cause);
}

const unreachable = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'ENETUNREACH'];

/** A host can also go out of reach in the middle of a call, which may then have arrived. */
const neverConnected = ({ code, syscall }: NetworkFailure): boolean =>
  unreachable.includes(code) && syscall !== 'read' && syscall !== 'write';

/** A header or trailer of the answer that a call failed with. */
const answerField = (error: TorporError, name: string): string | undefined =>
  (error.cause instanceof ConnectError && error.cause.metadata.get(name)) || undefined;

/** Whether the gateway itself gave this failure, rather than the network or a proxy. */
export const isAnswer = (error: TorporError): boolean => answerField(error, reasonHeader) !== undefined;

/** How long the server has asked the caller to wait before it tries again, if it has. */
export function retryAfterMs(error: TorporError): number | undefined {
  const seconds = Number(answerField(error, 'retry-after'));
  return seconds >= 0 ? seconds * 1000 : undefined;
}

export const cancelled = ({ reason: cause }: AbortSignal): TorporError =>
  cause instanceof TorporError
    ? cause
    : new TorporError({ code: 'CANCELLED', reason: 'CANCELLED', message: 'The call was cancelled.', cause });

export const invalidArgument = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason, message });

export function toTorporError(thrown: unknown, { endpoint, protocol, token, tls }: Target): TorporError {
  if (thrown instanceof TorporError) return thrown;
  const cause = ConnectError.from(thrown);
  // The source of a streamed request failed, on this side.
  if (cause.cause instanceof TorporError) return cause.cause;

  const code = statusName(cause.code);
  const reason = cause.metadata.get(reasonHeader);
  if (!reason && cause.rawMessage.startsWith('serialize '))
    return invalidArgument(
      'INVALID_REQUEST',
      `The request has a value of the wrong type: ${cause.rawMessage}.`,
    );
  // Connect reports a connection that the server dropped as if the caller had cancelled.
  const isDropped = code === 'CANCELLED' && /http\/2 stream closed/.test(cause.rawMessage);
  const dropped = isDropped ? { code: 'ECONNRESET' } : undefined;
  const network = reason ? undefined : (networkFailureOf(cause) ?? dropped);
  if (network && neverConnected(network)) {
    const message = `No Torpor answers at ${endpoint} (${network.code}). ${howToStart}`;
    return new TorporError({ code: 'UNAVAILABLE', reason: 'UNREACHABLE', message, cause });
  }
  if (network && /CERT|UNABLE_TO_VERIFY/.test(network.code)) {
    const message = `The certificate of ${endpoint} is not trusted: ${cause.rawMessage}. Name its CA in TORPOR_CA_FILE.`;
    return new TorporError({ code: 'UNAVAILABLE', reason: 'SERVER_NOT_TRUSTED', message, cause });
  }
  if (network) {
    const port = protocol === 'grpc' ? 'gRPC' : 'HTTP';
    const message =
      `The connection to ${endpoint} failed: ${cause.rawMessage}. ` +
      `Check that Torpor is running, and that this is its ${port} port.` +
      (tls ? '' : ` If it has TLS, use ${protocol === 'grpc' ? 'grpcs' : 'https'}://.`);
    return new TorporError({ code: 'UNAVAILABLE', reason: 'CONNECTION_FAILED', message, cause });
  }
  const told = cause.rawMessage || code;
  const message =
    code === 'UNAUTHENTICATED' && !token
      ? `${endpoint} needs a token. Set TORPOR_TOKEN.`
      : reason
        ? told
        : `The call to ${endpoint} failed: ${told}`;
  return new TorporError({ code, reason: reason ?? code, message, cause });
}
