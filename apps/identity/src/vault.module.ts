import { Global, Module } from '@nestjs/common';
import { Nats } from '#messaging';
import { readVariable } from '#service-host';
import { MasterKeys, Vault } from '#vault';
import { KeyRotator } from './key-rotator.js';

@Global()
@Module({
  providers: [
    { provide: MasterKeys, useFactory: () => MasterKeys.parse(readVariable('TORPOR_MASTER_KEY')) },
    { provide: Vault, inject: [Nats, MasterKeys], useFactory: Vault.open },
    KeyRotator,
  ],
  exports: [Vault],
})
export class VaultModule {}
