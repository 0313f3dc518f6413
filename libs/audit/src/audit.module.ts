import { Global, Module } from '@nestjs/common';
import { Nats } from '#messaging';
import { Audit } from './audit.js';
import { openAuditStream } from './audit-stream.js';

@Global()
@Module({
  providers: [
    {
      provide: Audit,
      inject: [Nats],
      useFactory: async (nats: Nats) => new Audit(await openAuditStream(nats)),
    },
  ],
  exports: [Audit],
})
export class AuditModule {}
