import { Injectable } from '@nestjs/common';
import { describe, type Identity, identityOf, numberOf, type Ref, secretKind } from '#domain';
import { TorporError } from '#errors';
import type { Target } from '#event-store';
import { ValueSets } from './value-sets.js';

export type SecretValue = { value: Buffer; secret: Identity; version: bigint; key: string };

export const noSuchKey = (secret: Ref, key: string): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_SUCH_KEY',
    message: `The ${describe(secretKind, secret)} has no key ${JSON.stringify(key)}. "torpor get secret" shows its keys.`,
  });

/** Gives other parts of this service a secret's value. Whoever asks must authorize and audit the read. */
@Injectable()
export class SecretValues {
  constructor(private readonly sets: ValueSets) {}

  /** The present value of one key, or NOT_FOUND. A target with a uid means that incarnation alone. */
  async current(target: Target, key: string): Promise<SecretValue> {
    const { record, stored, values } = await this.sets.read(secretKind, target);
    const value = values.get(key);
    if (!value) throw noSuchKey(target, key);
    return { value, secret: identityOf(record), version: numberOf(stored), key };
  }
}
