import { ConnectError } from '@connectrpc/connect';
import { statusName, TorporError } from '#errors';
import { howToStart, type Target } from './target.js';

const reasonHeader = 'torpor-reason';

/** The code that Node gave to a failure of the connection itself, such as ECONNREFUSED. */
function networkCode(error: unknown): string | undefined {
  if (!error || typeof error !== 'object') return undefined;
  const { code, cause } = error as { code?: unknown; cause?: unknown };
  return typeof code === 'string' ? code : networkCode(cause);
}

const neverConnected = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'ENETUNREACH'];

export function toTorporError(thrown: unknown, { endpoint, protocol, token, tls }: Target): TorporError {
  if (thrown instanceof TorporError) return thrown;
  const cause = ConnectError.from(thrown);
  // The source of a streamed request failed, on this side.
  if (cause.cause instanceof TorporError) return cause.cause;

  const code = statusName(cause.code);
  const reason = cause.metadata.get(reasonHeader);
  // Connect reports a connection that the server dropped as if the caller had cancelled.
  const dropped =
    code === 'CANCELLED' && /http\/2 stream closed/.test(cause.rawMessage) ? 'ECONNRESET' : undefined;
  const network = reason ? undefined : (networkCode(cause) ?? dropped);
  if (network && neverConnected.includes(network)) {
    const message = `No Torpor answers at ${endpoint} (${network}). ${howToStart}`;
    return new TorporError({ code: 'UNAVAILABLE', reason: 'UNREACHABLE', message, cause });
  }
  if (network && /CERT|UNABLE_TO_VERIFY/.test(network)) {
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
