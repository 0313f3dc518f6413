import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { EventStoreModule } from '#event-store';
import { MessagingModule, Nats, NatsTransport } from '#messaging';
import { readVariable, type ServiceDefinition } from '#service-host';
import { MasterKeys, Vault } from '#vault';
import { AccessModule } from './access/access.module.js';
import { Authorities } from './certificates/authorities.js';
import { CertificatesController } from './certificates/certificates.controller.js';
import { TunnelCertificatesController } from './certificates/tunnel-certificates.controller.js';
import { EgressController } from './egress/egress.controller.js';
import { AtespaceKeys } from './snapshot-keys/atespace-keys.js';
import { SnapshotKeysController } from './snapshot-keys/snapshot-keys.controller.js';
import { SigningKeys } from './tokens/signing-keys.js';
import { TokensController } from './tokens/tokens.controller.js';

function openVault(nats: Nats): Promise<Vault> {
  return Vault.open(nats, MasterKeys.parse(readVariable('TORPOR_MASTER_KEY')));
}

@Module({
  imports: [MessagingModule.register(), EventStoreModule, AccessModule, AuditModule],
  controllers: [
    CertificatesController,
    EgressController,
    SnapshotKeysController,
    TokensController,
    TunnelCertificatesController,
  ],
  providers: [
    { provide: Vault, inject: [Nats], useFactory: openVault },
    { provide: Authorities, inject: [Vault], useFactory: Authorities.open },
    AtespaceKeys,
    SigningKeys,
  ],
})
class IdentityModule {}

export const service: ServiceDefinition = {
  name: 'identity',
  module: IdentityModule,
  transport: NatsTransport,
};
