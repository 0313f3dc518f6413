import { Controller } from '@nestjs/common';
import { isSameSecret } from '#authentication';
import { TorporError } from '#errors';
import { Handles, type Reply } from '#messaging';
import { type AuthenticateRequest, AuthenticationService } from '#protocol';
import { readVariable } from '#service-host';

const { authenticate } = AuthenticationService.method;

@Controller()
export class AuthenticationController {
  private readonly rootToken = readVariable('TORPOR_ROOT_TOKEN');

  @Handles(authenticate)
  async authenticate({ token }: AuthenticateRequest): Promise<Reply<typeof authenticate>> {
    if (isSameSecret(token, this.rootToken)) return { principal: 'root' };
    throw new TorporError({
      code: 'UNAUTHENTICATED',
      reason: 'TOKEN_INVALID',
      message:
        "The token is not valid. The root token is in connection.json, in the data directory, or is a cluster's TORPOR_ROOT_TOKEN.",
    });
  }
}
