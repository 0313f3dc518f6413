import { hasCode, TorporError } from '#errors';
import { type Authentication, type Authenticator, answerFreshMs, type Credential } from './authenticator.js';
import { rootPrincipal } from './principals.js';

export type Watch = {
  credential: Credential;
  source: string;
  /** What the stream began with. */
  authentication: Authentication;
  /** Throws if these rights no longer suffice. */
  check(now: Authentication): void;
  end(reason: TorporError): void;
};

/** Streams with one credential share an answer that is this young. */
const intervalMs = 500;
const trustedMs = 2000;

/**
 * Ends a stream whose caller loses the right to it, and one for which identity has vouched for 2 s no more.
 * The root token cannot be revoked, so its streams outlast an outage. Gives the way to stop watching.
 */
export function watchAccess(authenticator: Authenticator, watch: Watch): () => void {
  let next: NodeJS.Timeout | undefined;
  let lapse: NodeJS.Timeout | undefined;
  let isOver = false;

  function stop(): void {
    isOver = true;
    clearTimeout(next);
    clearTimeout(lapse);
  }

  function end(reason: TorporError): void {
    stop();
    watch.end(reason);
  }

  function trustFor(milliseconds: number): void {
    clearTimeout(lapse);
    if (watch.authentication.principal !== rootPrincipal)
      lapse = setTimeout(() => end(unconfirmed()), milliseconds);
  }

  async function look(): Promise<void> {
    try {
      const now = await authenticator.authenticate(watch.credential, watch.source, intervalMs);
      if (isOver) return;
      watch.check(now);
      trustFor(now.askedAt + trustedMs - performance.now());
    } catch (error) {
      if (!isOver && isRefusal(error)) end(error);
    }
    if (!isOver) next = setTimeout(look, intervalMs);
  }

  // A first answer that was slow to come is old, but its stream has had no time to renew it.
  const ageMs = Math.min(performance.now() - watch.authentication.askedAt, trustedMs / 2);
  trustFor(trustedMs - ageMs);
  next = setTimeout(look, Math.max(0, intervalMs - ageMs));
  return stop;
}

/** For a stream that has waited since it was let in: nothing of it may pass until this resolves. */
export async function watchAccessAfterWait(authenticator: Authenticator, watch: Watch): Promise<() => void> {
  const { principal, askedAt } = watch.authentication;
  if (principal === rootPrincipal || performance.now() - askedAt < answerFreshMs)
    return watchAccess(authenticator, watch);
  try {
    const authentication = await authenticator.authenticate(watch.credential, watch.source);
    watch.check(authentication);
    return watchAccess(authenticator, { ...watch, authentication });
  } catch (error) {
    watch.end(isRefusal(error) ? error : unconfirmed());
    return () => {};
  }
}

const isRefusal = (error: unknown): error is TorporError =>
  hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED');

const unconfirmed = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'ACCESS_UNCONFIRMED',
    message: "The identity service has not confirmed the caller's rights for 2 s. Try again.",
  });
