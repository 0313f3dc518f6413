import { randomUUID } from 'node:crypto';
import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { importJWK, SignJWT } from 'jose';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { readVariable } from '#service-host';
import { actorToVouchFor } from '../actor-to-vouch-for.js';
import { clockSkewSeconds, dropTimeOf, type PublicKey } from './key-ring.js';
import { nowInSeconds, SigningKeys } from './signing-keys.js';

const { mintActorJWT } = pb.Control.method;
const { rotateSigningKey, listSigningKeys } = pb.SigningKeyService.method;
const { getTokenIssuer } = pb.TrustService.method;

const defaultLifetimeSeconds = 900;

const timestampOf = (seconds: number): Timestamp => timestampFromMs(seconds * 1000);

const viewOf = ({
  id,
  algorithm,
  createdAt,
}: PublicKey): Pick<pb.SigningKey, 'id' | 'algorithm' | 'createTime'> => ({
  id,
  algorithm,
  createTime: timestampOf(createdAt),
});

@Controller()
export class TokensController {
  private readonly issuer = readVariable('TORPOR_ISSUER');

  constructor(
    private readonly resources: Resources,
    private readonly keys: SigningKeys,
  ) {}

  @Handles(mintActorJWT)
  async mint(request: pb.MintActorJWTRequest): Promise<Reply<typeof mintActorJWT>> {
    const { atespace, name, uid } = await actorToVouchFor(this.resources, request);
    const now = nowInSeconds();
    const expiry = now + (Number(request.expirationSeconds) || defaultLifetimeSeconds);
    const { active } = await this.keys.current();
    const actorJwt = await new SignJWT({ 'ate.dev': { atespace, actorName: name, actorUID: uid } })
      .setProtectedHeader({ alg: active.algorithm, kid: active.id, typ: 'JWT' })
      .setIssuer(this.issuer)
      .setSubject(`atespaces:${atespace}:actors:${name}`)
      .setAudience(request.audience)
      .setIssuedAt(now)
      .setNotBefore(now - clockSkewSeconds)
      .setExpirationTime(expiry)
      .setJti(randomUUID())
      .sign(await importJWK(active.privateJwk, active.algorithm));
    return { actorJwt, expiresAt: timestampOf(expiry) };
  }

  @Handles(rotateSigningKey)
  async rotate({ algorithm }: pb.RotateSigningKeyRequest): Promise<Reply<typeof rotateSigningKey>> {
    return { key: viewOf(await this.keys.rotate(algorithm || undefined)) };
  }

  @Handles(listSigningKeys)
  async list(): Promise<Reply<typeof listSigningKeys>> {
    const { active, retired } = await this.keys.current();
    const retiredViews = retired.map((key) => ({
      ...viewOf(key),
      retireTime: timestampOf(key.retiredAt),
      dropTime: timestampOf(dropTimeOf(key)),
    }));
    return { keys: [viewOf(active), ...retiredViews] };
  }

  @Handles(getTokenIssuer)
  async describeIssuer(): Promise<Reply<typeof getTokenIssuer>> {
    const { active, retired } = await this.keys.current();
    const keys = [active, ...retired].map(({ id, algorithm, publicJwk }) => ({
      ...publicJwk,
      kid: id,
      alg: algorithm,
      use: 'sig',
    }));
    return {
      issuer: this.issuer,
      keySet: JSON.stringify({ keys }),
      algorithms: [...new Set(keys.map(({ alg }) => alg))],
    };
  }
}
