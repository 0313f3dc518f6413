import { randomBytes } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { configMapKind, identityOf, present, refOf, secretKind } from '#domain';
import { Handles } from '#messaging';
import * as pb from '#protocol';
import { ValueSets } from './value-sets.js';
import { type Values, valuesOfConfigMap } from './values.js';

const { generateSecret, createStackConfigMap } = pb.StackValueService.method;

const generated = (keys: string[], kept?: Values): Values =>
  new Map(keys.map((key) => [key, kept?.get(key) ?? Buffer.from(randomBytes(32).toString('hex'))]));

/** The secrets and config maps that a stack owns. It has checked the rights. */
@Controller()
export class StackValuesController {
  constructor(private readonly sets: ValueSets) {}

  @Handles(generateSecret)
  async generate({ secret, stack, keys }: pb.GenerateSecretRequest): Promise<void> {
    if (secret?.uid) {
      const { record, values } = await this.sets.read(secretKind, identityOf({ metadata: secret }));
      await this.sets.update(secretKind, present(record.metadata), generated(keys, values));
    } else await this.sets.create(secretKind, refOf(secret), generated(keys), stack);
  }

  @Handles(createStackConfigMap)
  async createConfigMap({ configMap, stack }: pb.CreateStackConfigMapRequest): Promise<void> {
    await this.sets.create(
      configMapKind,
      refOf(configMap?.metadata),
      valuesOfConfigMap(present(configMap)),
      stack,
    );
  }
}
