import { Injectable } from '@nestjs/common';
import { allows, Denial, type Permission } from '#access';
import {
  Access,
  type Authentication,
  Authenticator,
  answerFreshMs,
  Denials,
  rootPrincipal,
  watchAccessAfterWait,
} from '#authentication';
import { TorporError } from '#errors';
import type { View } from '#event-store';
import { CallerRates } from '#rate-limit';
import { RouterConfig } from './router-config.js';
import type { Target } from './target.js';

export type Bearer = { token: string; authentication: Authentication };

/** The right of one caller to one actor, as it was when the request came. */
export type Pass = Bearer & { atespaceUid: string | undefined };

const invoking = ({ actor }: Target): Permission => ({
  verb: 'invoke',
  resource: 'actor',
  atespace: actor.atespace,
});

/** Asks "invoke" of a caller, when its request comes and for as long as that lasts, and limits its rate. */
@Injectable()
export class Gate {
  private readonly rates: CallerRates;

  constructor(
    private readonly authenticator: Authenticator,
    private readonly denials: Denials,
    config: RouterConfig,
  ) {
    this.rates = new CallerRates('ingressRequests', config.rateLimit, rootPrincipal);
  }

  admitAnonymous({ source }: Target): undefined {
    this.rates.countAnonymous(source);
  }

  /** Counts the request, and records a refusal. `passing` is `passFor`, which does neither. */
  async admit(target: Target, passing: Promise<Pass>): Promise<Pass> {
    try {
      return await this.rates.countAuthenticated(
        target.source,
        () => passing,
        ({ authentication }) => authentication.principal,
      );
    } catch (error) {
      await this.noteRefusal(target, error);
      throw error;
    }
  }

  /** The answer may be relied on for `forMs`. */
  async authenticate({ token, source }: Target, forMs: number): Promise<Bearer> {
    if (!token) throw tokenMissing();
    return {
      token,
      authentication: await this.authenticator.authenticate({ token }, source, answerFreshMs - forMs),
    };
  }

  async passFor(target: Target, bearer: Promise<Bearer>, view: View): Promise<Pass> {
    const { token, authentication } = await bearer;
    if (allows(authentication.grants, invoking(target)))
      return { token, authentication, atespaceUid: undefined };
    const access = new Access(authentication, view);
    await access.require(invoking(target));
    return { token, authentication, atespaceUid: await access.uidOf(target.actor.atespace) };
  }

  /** Stops the request if its caller has lost the right, or when it does. Gives the way to stop watching. */
  watch(
    target: Target,
    { token, authentication, atespaceUid }: Pass,
    request: AbortController,
  ): Promise<() => void> {
    const permission = invoking(target);
    return watchAccessAfterWait(this.authenticator, {
      credential: { token },
      source: target.source,
      authentication,
      check({ principal, grants }) {
        // A right to all atespaces may have been exchanged for one to this, whose uid identity has just read.
        const uid =
          atespaceUid ?? grants.find(({ atespace }) => atespace === permission.atespace)?.atespaceUid;
        if (!allows(grants, permission, uid)) throw new Denial(principal, permission);
      },
      end: (reason) => {
        request.abort(reason);
        void this.noteRefusal(target, reason, authentication.principal);
      },
    });
  }

  private noteRefusal(
    { actor, source }: Target,
    error: unknown,
    principal = error instanceof Denial ? error.principal : '',
  ): Promise<void> {
    const { atespace, name } = actor;
    return this.denials.note(error, {
      principal,
      source,
      action: 'invoke',
      resource: 'actor',
      atespace,
      resourceRef: name,
    });
  }
}

const tokenMissing = (): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_MISSING',
    message:
      'This request needs the header "torpor-token: TOKEN", unless the actor\'s settings make it public.',
  });
