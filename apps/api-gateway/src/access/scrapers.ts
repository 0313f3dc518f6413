import type { IncomingMessage, RequestListener } from 'node:http';
import { Injectable } from '@nestjs/common';
import { Access, Authenticator, Denials } from '#authentication';
import { hasCode, messageOf, TorporError } from '#errors';
import { Resources } from '#event-store';
import { bearerTokenOf, type Origin, whyNotLocal } from './call-origin.js';

const tokenMissing = (why: string): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_MISSING',
    message: `This request needs the header "authorization: Bearer TOKEN", since ${why}.`,
  });

const originOf = ({ socket, headers }: IncomingMessage): Origin => ({
  peerAddress: socket.remoteAddress ?? '',
  header: (name) => headers[name]?.toString(),
});

function statusOf(error: unknown): number {
  if (hasCode(error, 'UNAUTHENTICATED')) return 401;
  return hasCode(error, 'PERMISSION_DENIED') ? 403 : 503;
}

/** Guards the metrics on the port that tenants reach, since they name every tenant's templates. */
@Injectable()
export class Scrapers {
  constructor(
    private readonly authenticator: Authenticator,
    private readonly resources: Resources,
    private readonly denials: Denials,
  ) {}

  guard(page: RequestListener): RequestListener {
    return (request, response) =>
      this.admit(originOf(request)).then(
        () => page(request, response),
        (error: unknown) =>
          response
            .writeHead(statusOf(error), { 'content-type': 'text/plain; charset=utf-8' })
            .end(`${messageOf(error)}\n`),
      );
  }

  private async admit(origin: Origin): Promise<void> {
    const why = whyNotLocal(origin);
    if (!why) return;
    const attempt = { principal: '', source: origin.peerAddress, action: 'get', resource: 'status' };
    try {
      const token = bearerTokenOf(origin);
      if (!token) throw tokenMissing(why);
      const caller = await this.authenticator.authenticate({ token }, origin.peerAddress);
      attempt.principal = caller.principal;
      await new Access(caller, this.resources).require({ verb: 'get', resource: 'status' });
    } catch (error) {
      await this.denials.note(error, attempt);
      throw error;
    }
  }
}
