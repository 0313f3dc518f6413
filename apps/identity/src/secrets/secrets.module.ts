import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { ConfigMapsController } from './config-maps.controller.js';
import { MountsController } from './mounts.controller.js';
import { SecretValues } from './secret-values.js';
import { SecretsController } from './secrets.controller.js';
import { ValueCollector } from './value-collector.js';
import { ValueSets } from './value-sets.js';
import { ValueStore } from './value-store.js';

@Module({
  imports: [AuditModule],
  controllers: [ConfigMapsController, MountsController, SecretsController],
  providers: [SecretValues, ValueCollector, ValueSets, ValueStore],
  exports: [SecretValues],
})
export class SecretsModule {}
