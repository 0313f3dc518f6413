import { webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import type { Vault } from '#vault';
import { decode, encode } from '../stored-json.js';

type StoredAuthority = { certificatePem: string; privateJwk: webcrypto.JsonWebKey };

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
const minuteMs = 60_000;
const leafLifetimeMs = 60 * minuteMs;
const authorityLifetimeMs = 20 * 365 * 24 * 60 * minuteMs;

/** It begins early, for verifiers whose clocks are behind. */
function validity(lifetimeMs: number): { notBefore: Date; notAfter: Date } {
  const now = Date.now();
  return { notBefore: new Date(now - 5 * minuteMs), notAfter: new Date(now + lifetimeMs) };
}

async function newAuthority(commonName: string): Promise<StoredAuthority> {
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    ...validity(authorityLifetimeMs),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return {
    certificatePem: certificate.toString('pem'),
    privateJwk: await webcrypto.subtle.exportKey('jwk', keys.privateKey),
  };
}

/** A root certificate authority, which is made once and kept in the vault. */
export class Authority {
  private constructor(
    private readonly certificate: x509.X509Certificate,
    private readonly signingKey: webcrypto.CryptoKey,
  ) {}

  static async open(vault: Vault, purpose: 'actor' | 'egress' | 'tunnel'): Promise<Authority> {
    const { certificatePem, privateJwk } = decode<StoredAuthority>(
      await vault.ensure(`authorities.${purpose}`, async () =>
        encode(await newAuthority(`Torpor ${purpose} CA`)),
      ),
    );
    const signingKey = await webcrypto.subtle.importKey('jwk', privateJwk, algorithm, false, ['sign']);
    return new Authority(new x509.X509Certificate(certificatePem), signingKey);
  }

  get pem(): string {
    return `${this.certificate.toString('pem')}\n`;
  }

  /** A leaf for clients and servers, in DER, whose only name is the URI. */
  issue(
    publicKey: x509.PublicKey,
    uri: string,
    extensions: x509.Extension[] = [],
    lifetimeMs?: number,
  ): Promise<Uint8Array> {
    return this.sign(
      publicKey,
      { type: 'url', value: uri },
      [clientAuth, serverAuth],
      extensions,
      lifetimeMs,
    );
  }

  /** A leaf for a server of that name, in DER. */
  issueForHost(publicKey: x509.PublicKey, hostname: string): Promise<Uint8Array> {
    return this.sign(publicKey, { type: 'dns', value: hostname }, [serverAuth]);
  }

  private async sign(
    publicKey: x509.PublicKey,
    name: x509.JsonGeneralName,
    usages: x509.ExtendedKeyUsage[],
    extensions: x509.Extension[] = [],
    lifetimeMs = leafLifetimeMs,
  ): Promise<Uint8Array> {
    const leaf = await x509.X509CertificateGenerator.create({
      issuer: this.certificate.subjectName,
      publicKey,
      signingKey: this.signingKey,
      ...validity(lifetimeMs),
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension(usages),
        // Critical, as it must be when the subject is empty.
        new x509.SubjectAlternativeNameExtension([name], true),
        await x509.AuthorityKeyIdentifierExtension.create(this.certificate.publicKey),
        ...extensions,
      ],
    });
    return new Uint8Array(leaf.rawData);
  }
}
