import { create } from '@bufbuild/protobuf';
import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import { allRights } from '#access';
import { Access, Authenticator, nodeOf, nodeUriPrefix, principalOfCertificate } from '#authentication';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Control, WorkerService } from '#protocol';
import { authorize, noRule } from './access/authorize.js';
import { rules } from './access/rules/index.js';
import { admitted } from './admission.pipe.js';
import type { ApiCall } from './transport/api-call.js';

@Injectable()
export class AuthenticationGuard implements CanActivate {
  constructor(
    private readonly authenticator: Authenticator,
    private readonly resources: Resources,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const call = context.switchToRpc().getContext<ApiCall>();
    const certified = call.clientCertificate && principalOfCertificate(call.clientCertificate);
    if (!certified && call.method === Control.method.mintActorCertificate) {
      throw new TorporError({
        code: 'UNAUTHENTICATED',
        reason: 'CERTIFICATE_MISSING',
        message: `${call.method.name} needs a trusted client certificate with a URI name, on the TLS port.`,
      });
    }
    call.principal = certified ?? (await this.authenticator.principalOf(tokenOf(call)));
    if (call.method.parent === WorkerService && !nodeOf(call.principal)) {
      throw new TorporError({
        code: 'PERMISSION_DENIED',
        reason: 'NOT_A_NODE_AGENT',
        message: `${call.method.name} is for node agents. Call the TLS port with a client certificate for ${nodeUriPrefix}NODE.`,
      });
    }
    const rule = rules.get(call.method);
    if (!rule) throw noRule(call);
    call.access = new Access(call.principal, allRights, this.resources);
    if (typeof rule === 'string') return true;
    const { first = create(call.method.input) } = await admitted(context.switchToRpc().getData());
    await authorize(call, rule, first, { access: call.access, resources: this.resources });
    return true;
  }
}

function tokenOf(call: ApiCall): string {
  const token = /^Bearer +(\S+)$/i.exec(call.header('authorization') ?? '')?.[1];
  if (token) return token;
  throw new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_MISSING',
    message: 'This call needs the header "authorization: Bearer TOKEN".',
  });
}
