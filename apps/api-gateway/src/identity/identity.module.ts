import { Module } from '@nestjs/common';
import { IdentityController } from './identity.controller.js';
import { TrustPages } from './trust-pages.js';

@Module({ controllers: [IdentityController], providers: [TrustPages] })
export class IdentityModule {}
