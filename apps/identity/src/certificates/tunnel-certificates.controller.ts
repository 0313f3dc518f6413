import { createPublicKey, X509Certificate } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { PublicKey } from '@peculiar/x509';
import { TorporError } from '#errors';
import { callingWorker, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { routerUri, workerUri } from '#tunnel';
import { Authorities } from './authorities.js';

const { certifyRouter, certifyWorker } = pb.TunnelCertificateService.method;
const lifetimeMs = 12 * 60 * 60_000;

function isP256(der: Uint8Array): boolean {
  try {
    const key = createPublicKey({ key: Buffer.from(der), format: 'der', type: 'spki' });
    return key.asymmetricKeyDetails?.namedCurve === 'prime256v1';
  } catch {
    return false;
  }
}

/** NATS vouches for the caller, so it need not prove that it holds the key. */
@Controller()
export class TunnelCertificatesController {
  constructor(private readonly authorities: Authorities) {}

  @Handles(certifyRouter)
  router({ publicKey }: pb.CertifyRouterRequest): Promise<Reply<typeof certifyRouter>> {
    return this.certify(publicKey, routerUri);
  }

  @Handles(certifyWorker)
  worker({ publicKey }: pb.CertifyWorkerRequest): Promise<Reply<typeof certifyWorker>> {
    const worker = callingWorker();
    if (worker) return this.certify(publicKey, workerUri(worker));
    const message = "Only a worker gets a worker's certificate.";
    throw new TorporError({ code: 'PERMISSION_DENIED', reason: 'NOT_A_WORKER', message });
  }

  private async certify(
    key: Uint8Array,
    uri: string,
  ): Promise<{ certificatePem: string; authorityPem: string }> {
    if (!isP256(key)) {
      const message = 'public_key: must be a P-256 key, as a SubjectPublicKeyInfo in DER.';
      throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'BAD_PUBLIC_KEY', message });
    }
    const { tunnel } = this.authorities;
    const der = await tunnel.issue(new PublicKey(key), uri, [], lifetimeMs);
    return { certificatePem: new X509Certificate(der).toString(), authorityPem: tunnel.pem };
  }
}
