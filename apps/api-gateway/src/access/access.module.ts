import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { Authenticator, Denials } from '#authentication';
import { CatalogModule } from '#projections';
import { AccessController } from './access.controller.js';
import { Callers } from './callers.js';
import { Scrapers } from './scrapers.js';

@Module({
  imports: [AuditModule, CatalogModule],
  controllers: [AccessController],
  providers: [Authenticator, Callers, Denials, Scrapers],
  exports: [Callers, Denials, Scrapers],
})
export class AccessModule {}
