import { Controller } from '@nestjs/common';
import { globalRef, userKind } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { AccessService, type CreateTokenRequest, type RevokeTokenRequest } from '#protocol';
import { type Issued, UserTokens } from './user-tokens.js';

const { createToken, revokeToken } = AccessService.method;

@Controller()
export class UserTokensController {
  constructor(
    private readonly resources: Resources,
    private readonly tokens: UserTokens,
  ) {}

  @Handles(createToken)
  async create({ user, description, ttlSeconds }: CreateTokenRequest): Promise<Issued> {
    return this.tokens.issue(await this.resources.get(userKind, globalRef(user)), description, ttlSeconds);
  }

  @Handles(revokeToken)
  async revoke({ name }: RevokeTokenRequest): Promise<Reply<typeof revokeToken>> {
    return { token: await this.tokens.revoke(name) };
  }
}
