import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { decodeJwt, errors, type JWTPayload, jwtVerify } from 'jose';
import { credentialExpired } from '#authentication';
import { messageOf, misconfigured, TorporError } from '#errors';
import { readVariables } from '#service-host';
import { IssuerKeys } from './issuer-keys.js';

export type OidcSettings = { issuer: string; audience: string; algorithms: string[] };

/** Every JWT that Torpor mints for an actor has this claim. */
const actorClaim = 'ate.dev';
const latestExpiryMs = Date.parse('9999-12-31');
const clockSkewSeconds = 30;

/** Checks bearer JWTs against the one issuer that the operator trusts. */
export class OidcVerifier {
  private readonly keys: IssuerKeys;

  constructor(private readonly settings: OidcSettings) {
    this.keys = new IssuerKeys(settings.issuer);
  }

  static configured(): OidcVerifier | undefined {
    const given = readVariables(
      'TORPOR_OIDC_ISSUER',
      'TORPOR_OIDC_AUDIENCE',
      'TORPOR_OIDC_ALGORITHMS',
      'TORPOR_ISSUER',
    );
    const { TORPOR_OIDC_ISSUER: issuer, TORPOR_OIDC_AUDIENCE: audience } = given;
    if (!issuer && !audience) return undefined;
    if (!issuer || !audience)
      throw misconfigured('set both TORPOR_OIDC_ISSUER and TORPOR_OIDC_AUDIENCE, or neither');
    if (new URL(issuer).href === new URL(given.TORPOR_ISSUER).href)
      throw misconfigured(
        "TORPOR_OIDC_ISSUER is Torpor's own issuer, whose JWTs are actors'. Name your identity provider",
      );
    return new OidcVerifier({ issuer, audience, algorithms: given.TORPOR_OIDC_ALGORITHMS.split(',') });
  }

  async verify(jwt: string): Promise<{ issuer: string; subject: string; expireTime: Timestamp }> {
    const { sub, exp = 0, ...claims } = await this.claimsOf(jwt);
    if (actorClaim in claims) throw refused("it is an actor's");
    if (typeof sub !== 'string' || sub === '') throw refused('it has no subject');
    // The tolerance is for "nbf" alone.
    if (exp * 1000 <= Date.now()) throw credentialExpired();
    const expireTime = timestampFromMs(Math.min(Math.floor(exp * 1000), latestExpiryMs));
    return { issuer: this.settings.issuer, subject: sub, expireTime };
  }

  private async claimsOf(jwt: string): Promise<JWTPayload> {
    const options = { ...this.settings, requiredClaims: ['exp'], clockTolerance: clockSkewSeconds };
    try {
      // Before any key is sought, so that a stranger's JWT causes no request to the issuer.
      if (decodeJwt(jwt).iss !== options.issuer) throw refused('it is from another issuer');
      return (await jwtVerify(jwt, (header) => this.keys.keyFor(header), options)).payload;
    } catch (error) {
      if (error instanceof TorporError) throw error;
      throw error instanceof errors.JWTExpired ? credentialExpired() : refused(messageOf(error));
    }
  }
}

const refused = (why: string): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_INVALID',
    message: `The JWT is not accepted: ${why.slice(0, 200)}.`,
  });
