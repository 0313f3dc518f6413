import { Module } from '@nestjs/common';
import { AuthenticationController } from './authentication.controller.js';
import { BootstrapController } from './bootstrap.controller.js';
import { GrantPurgeController } from './grant-purge.controller.js';
import { Logins } from './logins.js';
import { PoliciesController } from './policies.controller.js';
import { UserChanges } from './user-changes.js';
import { UserTokensController } from './user-tokens.controller.js';
import { UserTokens } from './user-tokens.js';
import { UsersController } from './users.controller.js';

@Module({
  controllers: [
    AuthenticationController,
    BootstrapController,
    GrantPurgeController,
    PoliciesController,
    UsersController,
    UserTokensController,
  ],
  providers: [Logins, UserChanges, UserTokens],
})
export class AccessModule {}
