import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { admit } from '#admission';
import { Audit } from '#audit';
import { actorPrincipal } from '#authentication';
import { identityOf, notInStack, refOf, stackKind } from '#domain';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Signer } from './signer.js';

const { mintStackJwt } = pb.StackIdentityService.method;

/** Vouches for a stack, to any of its members. */
@Controller()
export class StackTokensController {
  constructor(
    private readonly resources: Resources,
    private readonly signer: Signer,
    private readonly audit: Audit,
  ) {}

  @Handles(mintStackJwt)
  async mint(request: pb.MintStackJwtRequest): Promise<Reply<typeof mintStackJwt>> {
    const member = await requirePlacedOnCaller(this.resources, request);
    const { stack } = member;
    const actor = identityOf(member);
    const { atespace } = actor;
    // A member that was retained must not speak for a later stack of the same name.
    if (!stack || !(await this.resources.find(stackKind, { atespace, name: stack.name, uid: stack.uid })))
      throw notInStack(member);
    const { audience, expirationSeconds } = request.claims ?? {};
    const schema = pb.MintActorJWTRequestSchema;
    const asked = create(schema, { audience, expirationSeconds, actor: refOf(actor), actorUid: actor.uid });
    const claims = {
      sub: `atespaces:${atespace}:stacks:${stack.name}`,
      // The gateway refuses a token with this claim as a user's.
      'ate.dev': {
        atespace,
        stackName: stack.name,
        stackUID: stack.uid,
        role: stack.role,
        replica: stack.replica,
      },
      // Who acts for the subject, as in RFC 8693.
      act: { sub: `atespaces:${atespace}:actors:${actor.name}` },
    };
    const { jwt, expiresAt } = await this.signer.sign(claims, admit(schema, asked));
    await this.audit.record({
      principal: actorPrincipal(actor),
      action: 'mint',
      resource: 'actor-identity',
      resourceRef: actor.name,
      atespace,
      outcome: 'success',
      metadata: { stack: stack.name },
    });
    return { stackJwt: jwt, expiresAt };
  }
}
