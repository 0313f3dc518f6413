import { createHash, randomBytes } from 'node:crypto';

export const hashOfToken = (secret: string): string => createHash('sha256').update(secret).digest('hex');

/** The name finds its record. With 256 random bits, the secret needs no slow hash. */
export function newToken(): { name: string; secret: string } {
  const name = randomBytes(8).toString('hex');
  return { name, secret: `torpor_${name}_${randomBytes(32).toString('base64url')}` };
}

export const nameOfToken = (secret: string): string | undefined =>
  /^torpor_([0-9a-f]{16})_[\w-]{43}$/.exec(secret)?.[1];
