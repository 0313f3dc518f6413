import { Pkcs10CertificateRequest, type PublicKey } from '@peculiar/x509';
import { type StatusCode, TorporError } from '#errors';

const derSequence = 0x30;

function parse(der: Uint8Array): Pkcs10CertificateRequest | undefined {
  try {
    // The library would also take PEM.
    return der[0] === derSequence ? new Pkcs10CertificateRequest(der) : undefined;
  } catch {
    return undefined;
  }
}

/** The key of a request that was signed with it. The API's two methods differ in their code for garbage. */
export async function provenKeyOf(der: Uint8Array, unparsableCode: StatusCode): Promise<PublicKey> {
  const request = parse(der);
  if (!request) {
    throw new TorporError({
      code: unparsableCode,
      reason: 'CSR_UNPARSABLE',
      message:
        'certificate_signing_request: is not a PKCS #10 request in DER. "openssl req -outform DER" writes one.',
    });
  }
  if (await request.verify().catch(() => false)) return request.publicKey;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'CSR_BADLY_SIGNED',
    message:
      'certificate_signing_request: its signature does not verify. Sign it with the ECDSA, RSA or Ed25519 key that it holds.',
  });
}
