import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { TorporError } from '#errors';

type MasterKey = { id: string; bytes: Buffer };

/** The stored form of a value, as JSON. `key` names the master key, and the rest is base64. */
type Sealed = { version: number; key: string; nonce: string; data: string; tag: string };

const sealedVersion = 1;
const cipher = 'aes-256-gcm';
const tagOptions = { authTagLength: 16 };
const shortestSecret = 32;

function derive(secret: string): MasterKey {
  const expand = (purpose: string, length: number): Buffer =>
    Buffer.from(hkdfSync('sha256', secret, '', `torpor vault ${purpose}`, length));
  return { id: expand('key id', 8).toString('hex'), bytes: expand('key', 32) };
}

/** The id of the key that a value is sealed under. Empty for a damaged one. */
export function keyIdOf(stored: Uint8Array): string {
  try {
    return String(JSON.parse(Buffer.from(stored).toString()).key);
  } catch {
    return '';
  }
}

/** Seals and opens values under any of its keys. */
export class MasterKeys {
  private constructor(private readonly keys: [MasterKey, ...MasterKey[]]) {}

  /** Takes random secrets with white space between them, the newest first. */
  static parse(text: string): MasterKeys {
    const [newest = '', ...older] = text.trim().split(/\s+/);
    if ([newest, ...older].some((secret) => secret.length < shortestSecret)) {
      throw new TorporError({
        code: 'INVALID_ARGUMENT',
        reason: 'WEAK_MASTER_KEY',
        message: `A master key must be one word of at least ${shortestSecret} random characters. "openssl rand -hex 32" makes one.`,
      });
    }
    return new MasterKeys([derive(newest), ...older.map(derive)]);
  }

  get firstId(): string {
    return this.keys[0].id;
  }

  get hasSeveral(): boolean {
    return this.keys.length > 1;
  }

  /** The name is authenticated too, so that a value cannot be moved to another one. */
  seal(name: string, value: Uint8Array, id: string): Buffer {
    const nonce = randomBytes(12);
    const encryption = createCipheriv(cipher, this.keyNamed(id), nonce, tagOptions).setAAD(Buffer.from(name));
    const data = Buffer.concat([encryption.update(value), encryption.final()]);
    const sealed: Sealed = {
      version: sealedVersion,
      key: id,
      nonce: nonce.toString('base64'),
      data: data.toString('base64'),
      tag: encryption.getAuthTag().toString('base64'),
    };
    return Buffer.from(JSON.stringify(sealed));
  }

  open(name: string, stored: Uint8Array): Buffer {
    try {
      const sealed: Sealed = JSON.parse(Buffer.from(stored).toString());
      if (sealed.version > sealedVersion) throw tooNew(name, sealed.version);
      const nonce = Buffer.from(sealed.nonce, 'base64');
      const decryption = createDecipheriv(cipher, this.keyNamed(sealed.key), nonce, tagOptions)
        .setAAD(Buffer.from(name))
        .setAuthTag(Buffer.from(sealed.tag, 'base64'));
      return Buffer.concat([decryption.update(sealed.data, 'base64'), decryption.final()]);
    } catch (error) {
      throw error instanceof TorporError ? error : damaged(name);
    }
  }

  private keyNamed(id: string): Buffer {
    const key = this.keys.find((candidate) => candidate.id === id);
    if (key) return key.bytes;
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'WRONG_MASTER_KEY',
      message:
        `The vault is encrypted under the master key with the id ${id}, which is not among those given (${this.keys.map((given) => given.id).join(', ')}). ` +
        'Put that key back in TORPOR_MASTER_KEY, or in the file master-key of the data directory. Nothing was changed.',
    });
  }
}

const tooNew = (name: string, version: number): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'VAULT_TOO_NEW',
    message: `The vault's "${name}" has the format ${version}, from a newer Torpor. Run that version.`,
  });

const damaged = (name: string): TorporError =>
  new TorporError({
    code: 'DATA_LOSS',
    reason: 'VAULT_DAMAGED',
    message: `The vault's "${name}" is damaged. Restore the data of NATS from a backup.`,
  });
