import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { Vault } from '#vault';
import { AccessModule } from './access/access.module.js';
import { BlueprintsModule } from './blueprints/blueprints.module.js';
import { Authorities } from './certificates/authorities.js';
import { CertificatesController } from './certificates/certificates.controller.js';
import { TunnelCertificatesController } from './certificates/tunnel-certificates.controller.js';
import { Credentials } from './egress/credentials.js';
import { EgressController } from './egress/egress.controller.js';
import { SecretsModule } from './secrets/secrets.module.js';
import { AtespaceKeys } from './snapshot-keys/atespace-keys.js';
import { SnapshotKeysController } from './snapshot-keys/snapshot-keys.controller.js';
import { VolumeKeysController } from './snapshot-keys/volume-keys.controller.js';
import { Signer } from './tokens/signer.js';
import { SigningKeys } from './tokens/signing-keys.js';
import { StackTokensController } from './tokens/stack-tokens.controller.js';
import { TokensController } from './tokens/tokens.controller.js';
import { VaultModule } from './vault.module.js';
import { WebhooksModule } from './webhooks/webhooks.module.js';

@Module({
  controllers: [
    CertificatesController,
    EgressController,
    SnapshotKeysController,
    StackTokensController,
    TokensController,
    TunnelCertificatesController,
    VolumeKeysController,
  ],
  imports: [
    MessagingModule.register(),
    EventStoreModule,
    VaultModule,
    AccessModule,
    AuditModule,
    BlueprintsModule,
    SecretsModule,
    WebhooksModule,
  ],
  providers: [
    { provide: Authorities, inject: [Vault], useFactory: Authorities.open },
    AtespaceKeys,
    Credentials,
    Signer,
    SigningKeys,
  ],
})
class IdentityModule {}

export const service: ServiceDefinition = {
  name: 'identity',
  module: IdentityModule,
  transport: NatsTransport,
};
