import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { actorToVouchFor } from '../actor-to-vouch-for.js';
import { dropTimeOf, type PublicKey } from './key-ring.js';
import { Signer } from './signer.js';
import { SigningKeys } from './signing-keys.js';

const { mintActorJWT } = pb.Control.method;
const { rotateSigningKey, listSigningKeys } = pb.SigningKeyService.method;
const { getTokenIssuer } = pb.TrustService.method;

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
  constructor(
    private readonly resources: Resources,
    private readonly keys: SigningKeys,
    private readonly signer: Signer,
  ) {}

  @Handles(mintActorJWT)
  async mint(request: pb.MintActorJWTRequest): Promise<Reply<typeof mintActorJWT>> {
    const { atespace, name, uid } = await actorToVouchFor(this.resources, request);
    const claims = {
      sub: `atespaces:${atespace}:actors:${name}`,
      'ate.dev': { atespace, actorName: name, actorUID: uid },
    };
    const { jwt, expiresAt } = await this.signer.sign(claims, request);
    return { actorJwt: jwt, expiresAt };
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
      issuer: this.signer.issuer,
      keySet: JSON.stringify({ keys }),
      algorithms: [...new Set(keys.map(({ alg }) => alg))],
    };
  }
}
