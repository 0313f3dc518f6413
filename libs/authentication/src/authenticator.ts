import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '#concurrency';
import { hasCode, TorporError } from '#errors';
import { Bus } from '#messaging';
import { type AuthenticateResponse, AuthenticationService } from '#protocol';
import { networkOf } from '#rate-limit';
import { Newcomers } from './newcomers.js';
import { hashOfToken } from './token-format.js';

/** A bearer token, or the URI of a verified client certificate with the time at which that expires. */
export type Credential = { token: string } | { certificateUri: string; expiresAt: number };

/** Who a caller is and what it may do, as it was no earlier than `askedAt` on the monotonic clock. */
export type Authentication = AuthenticateResponse & { askedAt: number };

type Answer = { askedAt: number; verdict: AuthenticateResponse | TorporError };

/** How long an answer serves new calls, which is thus how long a token outlives its revocation. */
export const answerFreshMs = 1000;

/** Asks the identity service whose a credential is. */
@Injectable()
export class Authenticator {
  /** Apart, so that a flood of bad credentials cannot push the good ones out. */
  private readonly accepted = new LRUCache<string, Answer>({ max: 10_000 });
  private readonly refused = new LRUCache<string, Answer>({ max: 10_000 });
  private readonly flights = new SingleFlight<Answer>();
  private readonly newcomers = new Newcomers();
  private changedAt = 0;

  constructor(private readonly bus: Bus) {}

  /** Fails with UNAUTHENTICATED for a credential that is not valid. `source` is the caller's address. */
  async authenticate(
    credential: Credential,
    source: string,
    maxAgeMs = answerFreshMs,
  ): Promise<Authentication> {
    const key = 'token' in credential ? hashOfToken(credential.token) : `uri ${credential.certificateUri}`;
    const oldest = Math.max(performance.now() - maxAgeMs, this.changedAt);
    let answer = this.accepted.get(key) ?? this.refused.get(key);
    // A look-up that is under way may itself have begun too long ago.
    while (!answer || answer.askedAt < oldest)
      answer = await this.flights.run(key, () =>
        this.accepted.has(key) ? this.ask(key, credential) : this.askAsNewcomer(source, key, credential),
      );
    const { verdict, askedAt } = answer;
    if (verdict instanceof TorporError) throw verdict;
    const expiresAt =
      'token' in credential ? verdict.expireTime && timestampMs(verdict.expireTime) : credential.expiresAt;
    if (expiresAt !== undefined && expiresAt <= Date.now()) throw credentialExpired();
    return { ...verdict, askedAt };
  }

  /** For a process that has just changed somebody's rights, so that its next caller meets the change. */
  forgetAnswers(): void {
    this.changedAt = performance.now();
  }

  private askAsNewcomer(source: string, key: string, credential: Credential): Promise<Answer> {
    return this.newcomers.admit(
      networkOf(source),
      () => this.ask(key, credential),
      ({ verdict }) => verdict instanceof TorporError,
    );
  }

  private async ask(key: string, credential: Credential): Promise<Answer> {
    const askedAt = performance.now();
    const verdict = await this.bus
      .call(AuthenticationService.method.authenticate, credential, { repeatable: true })
      .catch((error: unknown) => {
        if (hasCode(error, 'UNAUTHENTICATED')) return error;
        throw error;
      });
    const isRefused = verdict instanceof TorporError;
    (isRefused ? this.accepted : this.refused).delete(key);
    (isRefused ? this.refused : this.accepted).set(key, { askedAt, verdict });
    return { askedAt, verdict };
  }
}

export const credentialExpired = (): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_EXPIRED',
    message: 'The credential has expired. Get a new one.',
  });
