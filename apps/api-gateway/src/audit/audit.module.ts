import { Module } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { AuditModule } from '#audit';
import { AuditIndexModule } from '#projections';
import { AuditController } from './audit.controller.js';
import { AuditBounds } from './bounds.js';
import { Changes } from './changes.js';
import { PurgeController } from './purge.controller.js';

@Module({
  imports: [AuditModule, AuditIndexModule],
  controllers: [AuditController, PurgeController],
  providers: [AuditBounds, Changes, { provide: APP_INTERCEPTOR, useExisting: Changes }],
  exports: [Changes],
})
export class AuditApiModule {}
