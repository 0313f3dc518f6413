import { Injectable, type OnModuleInit } from '@nestjs/common';
import { calculateJwkThumbprint, exportJWK, generateKeyPair } from 'jose';
import { present } from '#domain';
import { Vault } from '#vault';
import { decode, encode } from '../stored-json.js';
import { type ActiveKey, type KeyRing, rotated, withoutSpentKeys } from './key-ring.js';

const vaultName = 'signing-keys';
const firstAlgorithm = 'ES256';

export const nowInSeconds = (): number => Math.floor(Date.now() / 1000);

async function newKey(algorithm: string): Promise<ActiveKey> {
  const { publicKey, privateKey } = await generateKeyPair(algorithm, { extractable: true });
  const publicJwk = await exportJWK(publicKey);
  return {
    id: await calculateJwkThumbprint(publicJwk),
    algorithm,
    publicJwk,
    privateJwk: await exportJWK(privateKey),
    createdAt: nowInSeconds(),
  };
}

/** Reads the vault at every use, so that no replica signs with a key that another has retired. */
@Injectable()
export class SigningKeys implements OnModuleInit {
  constructor(private readonly vault: Vault) {}

  async onModuleInit(): Promise<void> {
    await this.current();
  }

  async current(): Promise<KeyRing> {
    const stored = await this.vault.ensure(vaultName, async () =>
      encode({ active: await newKey(firstAlgorithm), retired: [] } satisfies KeyRing),
    );
    return withoutSpentKeys(decode(stored), nowInSeconds());
  }

  async rotate(algorithm?: string): Promise<ActiveKey> {
    const { active } = await this.current();
    const next = await newKey(algorithm ?? active.algorithm);
    await this.vault.change(vaultName, async (stored) =>
      encode(rotated(decode(present(stored)), next, nowInSeconds())),
    );
    return next;
  }
}
