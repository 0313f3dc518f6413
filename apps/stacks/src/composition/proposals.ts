import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { Mandates } from '#authentication';
import {
  checkLeftToBlueprint,
  checkRoomToDepart,
  describe,
  existing,
  identityOf,
  type Proposal,
  preconditionFailed,
  present,
  presentRevision,
  presentSpec,
  questionOf,
  type Ref,
  refOf,
  renderedCause,
  renderingOutdated,
  revisionToUndoTo,
  rolledBack,
  stackKind,
} from '#domain';
import * as pb from '#protocol';
import { References } from '../references.js';
import { BlueprintCalls, specOf } from './blueprint-calls.js';
import { rightsToCompose, rightsToObserve } from './rights.js';
import { Scenes } from './scenes.js';

/** Makes the revisions of stacks that name a blueprint. */
@Injectable()
export class Proposals {
  constructor(
    private readonly calls: BlueprintCalls,
    private readonly scenes: Scenes,
    private readonly references: References,
    private readonly mandates: Mandates,
  ) {}

  /** Undefined for any other stack. */
  async of(
    request: pb.ReviseStackRequest['request'],
    ref: Ref,
    stored: pb.StackRecord | undefined,
    mandate: pb.Mandate,
  ): Promise<Proposal | undefined> {
    const proposal = await this.unchecked(request, ref, stored, mandate);
    if (!proposal) return undefined;
    await this.mandates.check(mandate, rightsToCompose(proposal.spec, ref));
    if (stored) checkRoomToDepart(stored, proposal.spec);
    return proposal;
  }

  private async unchecked(
    request: pb.ReviseStackRequest['request'],
    ref: Ref,
    stored: pb.StackRecord | undefined,
    mandate: pb.Mandate,
  ): Promise<Proposal | undefined> {
    if (request.case === 'apply') {
      const given = present(request.value.stack);
      checkLeftToBlueprint(given, stored);
      if (!given.blueprint) return undefined;
      const spec = await this.render(given, stored, mandate);
      return { spec, templateUids: await this.references.templateUidsOf(spec, ref), cause: 'apply' };
    }
    if (request.case === 'rendered')
      return this.following(existing(stackKind, { ...ref, uid: request.value.uid }, stored), request.value);
    if (!stored || !presentSpec(stored).blueprint) return undefined;
    if (request.case !== 'rollBack') {
      const message = `The blueprint of the ${describe(stackKind, ref)} says how many members it has. Apply other parameters.`;
      throw preconditionFailed('STACK_OF_BLUEPRINT', message);
    }
    const earlier = rolledBack(stored, request.value.revision || revisionToUndoTo(stored));
    const spec = await this.render({ ...earlier.spec, metadata: stored.metadata }, stored, mandate);
    return { ...earlier, spec, templateUids: await this.pinsOf(spec, ref, earlier) };
  }

  private async render(
    stack: pb.Stack,
    stored: pb.StackRecord | undefined,
    mandate: pb.Mandate,
  ): Promise<pb.Stack> {
    if (stored)
      await this.mandates.check(mandate, rightsToObserve(presentSpec(stored), refOf(stack.metadata)));
    const question = stored ? questionOf(await this.scenes.of(stored)) : create(pb.RenderQuestionSchema);
    return specOf(stack, await this.calls.render(stack, question));
  }

  private async following(
    stored: pb.StackRecord,
    { afterRevision, spec }: pb.RenderedRevision,
  ): Promise<Proposal> {
    const last = presentRevision(stored);
    if (last.number !== afterRevision)
      throw preconditionFailed(renderingOutdated, 'It has been revised meanwhile.');
    const templateUids = await this.pinsOf(present(spec), identityOf(stored), last);
    return { spec: present(spec), templateUids, cause: renderedCause };
  }

  /** A role that names the template that it named before keeps that very one. Only an apply looks it up anew. */
  private async pinsOf(
    spec: pb.Stack,
    ref: Ref,
    before: { spec?: pb.Stack; templateUids: Record<string, string> },
  ): Promise<Record<string, string>> {
    const kept = spec.roles
      .filter(({ name, template }) =>
        before.spec?.roles.some((role) => role.name === name && role.template === template),
      )
      .map(({ name }) => [name, before.templateUids[name]]);
    return { ...(await this.references.templateUidsOf(spec, ref)), ...Object.fromEntries(kept) };
  }
}
