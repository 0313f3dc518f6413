import { Controller } from '@nestjs/common';
import { Audit } from '#audit';
import { numberOf, present, refOf, secretKind, valueSetView } from '#domain';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { noSuchKey } from './secret-values.js';
import { ValueSets } from './value-sets.js';
import { fieldsOf, valuesOf } from './values.js';

const { createSecret, updateSecret, revealSecret, rollBackSecret, deleteSecret } = pb.SecretService.method;

@Controller()
export class SecretsController {
  constructor(
    private readonly sets: ValueSets,
    private readonly audit: Audit,
  ) {}

  @Handles(createSecret)
  async create({ secret, onlyNew }: pb.CreateSecretRequest): Promise<Reply<typeof createSecret>> {
    const values = valuesOf(present(secret));
    const { record, ...outcome } = await this.sets.put(secretKind, refOf(secret?.metadata), values, {
      onlyNew,
    });
    return { secret: valueSetView(record), ...outcome };
  }

  @Handles(updateSecret)
  async update({ secret }: pb.UpdateSecretRequest): Promise<Reply<typeof updateSecret>> {
    const values = valuesOf(present(secret));
    const { record, changed } = await this.sets.update(secretKind, present(secret?.metadata), values);
    return { secret: valueSetView(record), changed };
  }

  /** No value leaves before the audit record says so. */
  @Handles(revealSecret)
  async reveal({ secret, version, key }: pb.RevealSecretRequest): Promise<Reply<typeof revealSecret>> {
    const ref = refOf(secret);
    const { record, stored, values } = await this.sets.read(secretKind, ref, version);
    const shown = new Map([...values].filter(([name]) => !key || name === key));
    if (key && shown.size === 0) throw noSuchKey(ref, key);
    await this.audit.record({
      action: 'reveal',
      resource: secretKind.name,
      resourceRef: ref.name,
      atespace: ref.atespace,
      outcome: 'success',
      metadata: { version: String(numberOf(stored)), ...(key && { key }) },
    });
    return { secret: { ...valueSetView(record, stored), ...fieldsOf(shown) } };
  }

  @Handles(rollBackSecret)
  async rollBack({ secret, version }: pb.RollBackSecretRequest): Promise<Reply<typeof rollBackSecret>> {
    const { record, formerVersion } = await this.sets.rollBack(secretKind, refOf(secret), version);
    return { secret: valueSetView(record), formerVersion };
  }

  @Handles(deleteSecret)
  async delete({ secret, options }: pb.DeleteSecretRequest): Promise<Reply<typeof deleteSecret>> {
    return { secret: valueSetView(await this.sets.delete(secretKind, refOf(secret), options)) };
  }
}
