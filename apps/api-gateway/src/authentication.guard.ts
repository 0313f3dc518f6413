import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import { Authenticator } from '#authentication';
import { TorporError } from '#errors';
import type { ApiCall } from './transport/api-call.js';

@Injectable()
export class AuthenticationGuard implements CanActivate {
  constructor(private readonly authenticator: Authenticator) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const call = context.switchToRpc().getContext<ApiCall>();
    const token = /^Bearer +(\S+)$/i.exec(call.header('authorization') ?? '')?.[1];
    if (!token) {
      throw new TorporError({
        code: 'UNAUTHENTICATED',
        reason: 'TOKEN_MISSING',
        message: 'This call needs the header "authorization: Bearer TOKEN".',
      });
    }
    call.principal = await this.authenticator.principalOf(token);
    return true;
  }
}
