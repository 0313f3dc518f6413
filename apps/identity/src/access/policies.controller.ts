import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { builtInPolicies } from '#access';
import { Entitlements } from '#authentication';
import {
  checkGuards,
  checkNameIsFree,
  globalRef,
  policyKind,
  preconditionFailed,
  present,
  type Ref,
} from '#domain';
import { Resources } from '#event-store';
import { Handles } from '#messaging';
import * as pb from '#protocol';

const { createPolicy, updatePolicy, deletePolicy } = pb.AccessService.method;

type Response = { policy: pb.Policy };

function storedPolicy(name = ''): Ref {
  if (!builtInPolicies.has(name)) return globalRef(name);
  throw preconditionFailed(
    'POLICY_BUILT_IN',
    `The policy "${name}" is built in, and cannot be changed. Make one of your own, under another name.`,
  );
}

@Controller()
export class PoliciesController {
  constructor(private readonly resources: Resources) {}

  @Handles(createPolicy)
  async create({ policy }: pb.CreatePolicyRequest): Promise<Response> {
    const metadata = { ...storedPolicy(policy?.metadata?.name), uid: randomUUID() };
    const content = await this.contentOf(present(policy));
    const { after } = await this.resources.execute(policyKind, metadata, (current) => {
      checkNameIsFree(policyKind, current);
      return [create(pb.PolicyCreatedSchema, { metadata, ...content })];
    });
    return this.responseOf(present(after));
  }

  @Handles(updatePolicy)
  async update({ policy }: pb.UpdatePolicyRequest): Promise<Response> {
    const ref = storedPolicy(policy?.metadata?.name);
    const content = await this.contentOf(present(policy));
    const { after } = await this.resources.change(policyKind, ref, (current) => {
      checkGuards(policyKind, current, policy?.metadata);
      return [create(pb.PolicyChangedSchema, content)];
    });
    return this.responseOf(present(after));
  }

  @Handles(deletePolicy)
  async delete({ name, options }: pb.DeletePolicyRequest): Promise<Response> {
    const { before } = await this.resources.change(policyKind, storedPolicy(name), (current) => {
      checkGuards(policyKind, current, options);
      return [create(pb.PolicyDeletedSchema)];
    });
    return this.responseOf(before);
  }

  private async contentOf({
    rules,
    description,
  }: pb.Policy): Promise<{ rules: pb.BoundRule[]; description: string }> {
    const entitlements = new Entitlements(this.resources);
    return { rules: await Promise.all(rules.map((rule) => entitlements.bindRule(rule))), description };
  }

  private async responseOf(policy: pb.PolicyRecord): Promise<Response> {
    return { policy: await new Entitlements(this.resources).viewOfPolicy(policy) };
  }
}
