import type { PeerCertificate } from 'node:tls';

type Certificate = Pick<PeerCertificate, 'subjectaltname' | 'valid_to'>;

/** Every certificate that Torpor mints names a URI below this one. */
export const actorTrustDomain = 'spiffe://substrate-actor.local';

/** A node agent's certificate names this URI, followed by its node's name. */
export const nodeUriPrefix = 'spiffe://torpor.local/node/';

/** Keeps these principals apart from all others, whatever a certificate says. */
const principalPrefix = 'certificate:';

/** Node writes a name with unusual characters as a JSON string, in which it escapes commas too. */
const urisOf = (alternativeNames = ''): string[] =>
  alternativeNames
    .split(', ')
    .filter((name) => name.startsWith('URI:'))
    .map((name) => name.slice('URI:'.length))
    .map((uri) => (uri.startsWith('"') ? JSON.parse(uri) : uri));

/**
 * Whom a verified client certificate identifies. An actor's identifies nobody, even if the operator trusts
 * its authority; nor does one that has expired since its connection was made.
 */
export function certificateCredential(
  certificate: Certificate,
): { certificateUri: string; expiresAt: number } | undefined {
  const [certificateUri] = urisOf(certificate.subjectaltname);
  const expiresAt = Date.parse(certificate.valid_to);
  const counts =
    certificateUri && Date.now() <= expiresAt && !certificateUri.startsWith(`${actorTrustDomain}/`);
  return counts ? { certificateUri, expiresAt } : undefined;
}

/** Its name before it is known to be a user's. A node agent keeps this one. */
export function principalOfCertificate(certificate: Certificate): string | undefined {
  const credential = certificateCredential(certificate);
  return credential && principalPrefix + credential.certificateUri;
}

export const isReservedUri = (uri: string): boolean =>
  uri.startsWith(`${actorTrustDomain}/`) || uri.startsWith(nodeUriPrefix);

/** The node whose agent this principal is, if it is one. */
export function nodeOf(principal: string): string | undefined {
  const prefix = principalPrefix + nodeUriPrefix;
  const node = principal.slice(prefix.length);
  return principal.startsWith(prefix) && /^[a-z0-9.-]+$/.test(node) ? node : undefined;
}
