import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { present } from '#domain';
import { Bus } from '#messaging';
import { AuthenticationService } from '#protocol';

/** Asks the identity service whose a token is. */
@Injectable()
export class Authenticator {
  /** An answer is kept for a second, which is thus how long a token outlives its revocation. */
  private readonly principals = new LRUCache<string, string>({
    max: 10_000,
    ttl: 1000,
    ignoreFetchAbort: true,
    fetchMethod: async (token) =>
      (await this.bus.call(AuthenticationService.method.authenticate, { token }, { repeatable: true }))
        .principal,
  });

  constructor(private readonly bus: Bus) {}

  /** Fails with UNAUTHENTICATED for a token that is not valid. */
  async principalOf(token: string): Promise<string> {
    return present(await this.principals.fetch(token));
  }
}
