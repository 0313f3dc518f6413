import { randomUUID } from 'node:crypto';
import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { importJWK, type JWTPayload, SignJWT } from 'jose';
import type { MintActorJWTRequest } from '#protocol';
import { readVariable } from '#service-host';
import { clockSkewSeconds } from './key-ring.js';
import { nowInSeconds, SigningKeys } from './signing-keys.js';

const defaultLifetimeSeconds = 900;

@Injectable()
export class Signer {
  readonly issuer: string = readVariable('TORPOR_ISSUER');

  constructor(private readonly keys: SigningKeys) {}

  /** Signs the claims that say whom a token is for, with those that every token has. */
  async sign(
    claims: JWTPayload,
    { audience, expirationSeconds }: MintActorJWTRequest,
  ): Promise<{ jwt: string; expiresAt: Timestamp }> {
    const now = nowInSeconds();
    const expiry = now + (Number(expirationSeconds) || defaultLifetimeSeconds);
    const { active } = await this.keys.current();
    const jwt = await new SignJWT(claims)
      .setProtectedHeader({ alg: active.algorithm, kid: active.id, typ: 'JWT' })
      .setIssuer(this.issuer)
      .setAudience(audience)
      .setIssuedAt(now)
      .setNotBefore(now - clockSkewSeconds)
      .setExpirationTime(expiry)
      .setJti(randomUUID())
      .sign(await importJWK(active.privateJwk, active.algorithm));
    return { jwt, expiresAt: timestampFromMs(expiry * 1000) };
  }
}
