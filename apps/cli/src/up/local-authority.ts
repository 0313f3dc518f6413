import { KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { join } from 'node:path';
import * as x509 from '@peculiar/x509';
import { readIfPresent, writePrivateFile } from '#servers';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const dayMs = 86_400_000;

const validity = (days: number): { notBefore: Date; notAfter: Date } => ({
  notBefore: new Date(Date.now() - dayMs),
  notAfter: new Date(Date.now() + days * dayMs),
});

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);

const pemOf = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }).toString();

async function newAuthority(): Promise<string> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: ['Torpor local CA'] }],
    keys,
    ...validity(20 * 365),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return `${certificate.toString('pem')}\n${pemOf(keys.privateKey)}`;
}

/** The authority of one data directory. It lasts, so that clients have to be told of it only once. */
export class LocalAuthority {
  private constructor(
    private readonly certificate: x509.X509Certificate,
    private readonly signingKey: webcrypto.CryptoKey,
  ) {}

  static async open(directory: string): Promise<LocalAuthority> {
    const file = join(directory, 'authority.key');
    const kept = readIfPresent(file);
    const pems = kept || (await newAuthority());
    if (!kept) writePrivateFile(file, pems);
    try {
      const [certificate, key] = x509.PemConverter.decode(pems) as [ArrayBuffer, ArrayBuffer];
      const signingKey = await webcrypto.subtle.importKey('pkcs8', key, algorithm, false, ['sign']);
      return new LocalAuthority(new x509.X509Certificate(certificate), signingKey);
    } catch (cause) {
      throw new Error(`${file} is damaged. Delete it, and a new authority is made.`, { cause });
    }
  }

  get pem(): string {
    return `${this.certificate.toString('pem')}\n`;
  }

  /** Some clients refuse a certificate that lasts longer than 825 days. */
  async issue(hosts: string[]): Promise<{ cert: string; key: string }> {
    const { publicKey, privateKey } = await newKeys();
    const leaf = await x509.X509CertificateGenerator.create({
      subject: [{ CN: ['Torpor'] }],
      issuer: this.certificate.subjectName,
      publicKey,
      signingKey: this.signingKey,
      ...validity(820),
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension(
          hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
        ),
        await x509.AuthorityKeyIdentifierExtension.create(this.certificate.publicKey),
      ],
    });
    return { cert: `${leaf.toString('pem')}\n`, key: pemOf(privateKey) };
  }
}
