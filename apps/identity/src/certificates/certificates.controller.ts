import { Controller } from '@nestjs/common';
import { Extension } from '@peculiar/x509';
import { actorTrustDomain } from '#authentication';
import { preconditionFailed } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { actorToVouchFor } from '../actor-to-vouch-for.js';
import { Authorities } from './authorities.js';
import { provenKeyOf } from './signing-request.js';

const { mintActorCertificate } = pb.Control.method;
const { mintAteomActorCertificate } = pb.WorkerService.method;
const { getTrustBundle, getActorAuthority } = pb.TrustService.method;

const actorIdentityOid = '1.3.6.1.4.1.11129.2.12.2';
const egressBundleName = 'egress-mitm.ate.dev';

@Controller()
export class CertificatesController {
  constructor(
    private readonly resources: Resources,
    private readonly authorities: Authorities,
  ) {}

  @Handles(mintActorCertificate)
  async mintForActor(request: pb.MintActorCertificateRequest): Promise<Reply<typeof mintActorCertificate>> {
    const { atespace, name, uid } = await actorToVouchFor(this.resources, request);
    const key = await provenKeyOf(request.certificateSigningRequest, 'INTERNAL');
    const identity = JSON.stringify({ Atespace: atespace, ActorName: name, ActorUid: uid });
    const leaf = await this.authorities.actor.issue(key, `${actorTrustDomain}/actor/${atespace}/${name}`, [
      new Extension(actorIdentityOid, false, new TextEncoder().encode(identity)),
    ]);
    return { actorCertificates: [leaf] };
  }

  @Handles(mintAteomActorCertificate)
  async mintForAgent(
    request: pb.MintAteomActorCertificateRequest,
  ): Promise<Reply<typeof mintAteomActorCertificate>> {
    const { atespace, name } = await actorToVouchFor(this.resources, request);
    const key = await provenKeyOf(request.certificateSigningRequest, 'INVALID_ARGUMENT');
    const uri = `${actorTrustDomain}/ateom-for-actor/${atespace}/${name}`;
    return { actorCertificates: [await this.authorities.actor.issue(key, uri)] };
  }

  @Handles(getActorAuthority)
  actorAuthority(): Reply<typeof getActorAuthority> {
    return { pem: this.authorities.actor.pem };
  }

  @Handles(getTrustBundle)
  trustBundle({ name }: pb.GetTrustBundleRequest): Reply<typeof getTrustBundle> {
    if (name === egressBundleName) return { pem: this.authorities.egress.pem };
    throw preconditionFailed(
      'UNKNOWN_TRUST_BUNDLE',
      `There is no trust bundle "${name}". The only one is "${egressBundleName}".`,
    );
  }
}
