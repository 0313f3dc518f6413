import { create, isMessage, type Message } from '@bufbuild/protobuf';
import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { Audit, type Deed } from '#audit';
import { anonymousPrincipal } from '#authentication';
import { hasCode } from '#errors';
import { patternOf } from '#messaging';
import { SecretService } from '#protocol';
import { RateLimiter } from '#rate-limit';
import { loggerFor } from '#telemetry';
import { admitted } from '../admission.pipe.js';
import { type ApiCall, type Request, streamsResponses } from '../transport/api-call.js';
import { actionOf, namesIn, onlyReads, resourceOf, resultOf } from './descriptions.js';
import { type Ending, endingBy, reportingEnd } from './endings.js';

const log = loggerFor('audit');

/** Records every call that may change something: before its controller gets it, and again when it has ended. */
@Injectable()
export class Changes implements NestInterceptor {
  private readonly begun = new WeakSet<ApiCall>();
  /** What needs no credential must not be a way to flood the record. */
  private readonly strangers = new RateLimiter({
    name: 'calls without a credential',
    perSecond: 0.1,
    burst: 50,
  });

  constructor(private readonly audit: Audit) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const call = context.switchToRpc().getContext<ApiCall>();
    // The service that has the value records this one, with its version, before it gives that out.
    if (onlyReads(call.method) || call.method === SecretService.method.revealSecret) return next.handle();
    const run = (): Promise<unknown> => lastValueFrom(next.handle(), { defaultValue: undefined });
    return from(this.recorded(call, context.switchToRpc().getData(), run));
  }

  /** Whether the call has an entry, which will also tell how it failed. */
  covers(call: ApiCall): boolean {
    return this.begun.has(call);
  }

  /** For a known caller's call that failed without an entry, such as an invalid one. Denials have their own. */
  async noteFailure(call: ApiCall, request: Request, error: unknown): Promise<void> {
    if (!call.principal || onlyReads(call.method)) return;
    // Nor one over its rate: a flood of those would push other entries out.
    if (hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED', 'RESOURCE_EXHAUSTED', 'UNAVAILABLE')) return;
    const attempt = attemptOf(call, isMessage(request) ? request : undefined);
    const ending = endingBy(error, call);
    await this.audit
      .record({ ...attempt, ...ending, metadata: { ...attempt.metadata, ...ending.metadata } })
      .catch(warn);
  }

  private async recorded(call: ApiCall, request: Request, run: () => Promise<unknown>): Promise<unknown> {
    if (call.principal === anonymousPrincipal) this.strangers.take(anonymousPrincipal);
    const attempt = attemptOf(call, (await admitted(request)).first);
    this.begun.add(call);
    const conclude = await this.audit.begin(attempt);
    // The change stands either way, and so does its entry, with the outcome unknown.
    const end = (ending: Ending): Promise<void> => conclude(ending).catch(warn);
    let reply: unknown;
    try {
      reply = await run();
    } catch (error) {
      await end(endingBy(error, call));
      throw error;
    }
    if (streamsResponses(call.method)) return reportingEnd(reply as AsyncGenerator, call, end);
    const result = resultOf(create(call.method.output, reply as Message));
    await end({
      outcome: 'success',
      resourceRef: result?.name || attempt.resourceRef,
      metadata: {
        ...(result?.uid && { uid: result.uid, resultVersion: String(result.version) }),
        // A token is asked for by the name of its user, and an image by the id of its upload.
        ...(result?.name &&
          attempt.resourceRef &&
          result.name !== attempt.resourceRef && { for: attempt.resourceRef }),
      },
    });
    return reply;
  }
}

function attemptOf(call: ApiCall, request: Message | undefined): Omit<Deed, 'outcome'> {
  const { target, details } = namesIn(request ?? create(call.method.input));
  const [need] = call.needs ?? [];
  const resource = need?.resource ?? resourceOf(call.method);
  return {
    principal: call.principal,
    action: actionOf(call.method),
    resource,
    resourceRef: target?.name,
    atespace: resource === 'atespace' ? target?.name : need?.atespace || target?.atespace,
    message: details.dryRun && 'dry run',
    metadata: { method: patternOf(call.method), ...details },
  };
}

const warn = (err: unknown): void =>
  log.warn({ err }, 'The outcome of a call is missing from the audit record');
