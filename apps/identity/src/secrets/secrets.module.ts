import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { ConfigMapsController } from './config-maps.controller.js';
import { MountsController } from './mounts.controller.js';
import { RegistriesController } from './registries.controller.js';
import { Registries } from './registries.js';
import { RegistrySeeder } from './registry-seeder.js';
import { SecretTextsController } from './secret-texts.controller.js';
import { SecretValues } from './secret-values.js';
import { SecretsController } from './secrets.controller.js';
import { StackValuesController } from './stack-values.controller.js';
import { ValueCollector } from './value-collector.js';
import { ValueSets } from './value-sets.js';
import { ValueStore } from './value-store.js';

@Module({
  imports: [AuditModule],
  controllers: [
    ConfigMapsController,
    MountsController,
    RegistriesController,
    SecretsController,
    SecretTextsController,
    StackValuesController,
  ],
  providers: [Registries, RegistrySeeder, SecretValues, ValueCollector, ValueSets, ValueStore],
  exports: [SecretValues],
})
export class SecretsModule {}
