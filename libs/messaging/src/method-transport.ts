import { Catch, type RpcExceptionFilter } from '@nestjs/common';
import { type CustomTransportStrategy, type MessageHandler, Server } from '@nestjs/microservices';
import { isObservable, lastValueFrom, type Observable, throwError } from 'rxjs';
import { TorporError } from '#errors';
import { loggerFor } from '#telemetry';

const log = loggerFor('messaging');

/** Hands errors on to the transport, where Nest would replace them with a bare "Internal server error". */
@Catch()
export class ExplainErrors implements RpcExceptionFilter {
  catch(error: unknown): Observable<never> {
    return throwError(() => explained(error));
  }
}

/** An error that a caller may see. The details of an unexpected one go to the log alone. */
export function explained(err: unknown): TorporError {
  if (err instanceof TorporError) return err;
  log.error({ err }, 'A call failed unexpectedly');
  return new TorporError({
    code: 'INTERNAL',
    reason: 'INTERNAL',
    message: "Torpor failed unexpectedly. The service's log has the cause.",
  });
}

/** The base of transports that bring protobuf calls to `@Handles` methods. */
export abstract class MethodTransport extends Server implements CustomTransportStrategy {
  abstract override listen(callback: (error?: unknown) => void): void;

  protected async invoke(handler: MessageHandler, request: unknown, context?: unknown): Promise<unknown> {
    const result: unknown = await handler(request, context);
    return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
  }

  // Nest requires these two of a transport; nothing in Torpor calls them.
  override on(): never {
    throw new Error('This transport emits no events.');
  }

  override unwrap(): never {
    throw new Error('This transport does not expose its server.');
  }
}
