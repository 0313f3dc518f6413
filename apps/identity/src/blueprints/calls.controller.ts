import { Controller } from '@nestjs/common';
import { readAnswer, writeCall } from '#blueprint-wire';
import { blueprintKind, globalRef, identityOf, preconditionFailed, present } from '#domain';
import { hasReason, messageOf } from '#errors';
import { Resources } from '#event-store';
import { Background, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { signingSecretIds } from '../secrets/signing-secrets.js';
import { ValueStore } from '../secrets/value-store.js';
import { post } from './post.js';

const { callBlueprint } = pb.BlueprintWorkService.method;

/** Calls blueprints, since their secrets do not leave this service. */
@Controller()
export class CallsController {
  constructor(
    private readonly resources: Resources,
    private readonly store: ValueStore,
    private readonly background: Background,
  ) {}

  @Handles(callBlueprint)
  async call({ call }: pb.CallBlueprintRequest): Promise<Reply<typeof callBlueprint>> {
    const name = present(call).blueprint;
    const blueprint = await this.resources.get(blueprintKind, globalRef(name));
    const { url, config } = present(blueprint.spec);
    const secrets = await this.secretsOf(blueprint);
    const sent = writeCall(secrets, { ...present(call), config });
    try {
      const { headers, body } = await post(url, sent, this.background.signal);
      return { answer: readAnswer(secrets, sent.headers, headers, body) };
    } catch (error) {
      this.background.signal.throwIfAborted();
      const reason = hasReason(error, 'BAD_BODY') ? 'BLUEPRINT_INVALID' : 'BLUEPRINT_UNREACHABLE';
      throw preconditionFailed(reason, `The call to the blueprint "${name}" failed. ${messageOf(error)}`);
    }
  }

  private async secretsOf(blueprint: pb.BlueprintRecord): Promise<string[]> {
    const owner = { kind: blueprintKind, identity: identityOf(blueprint) };
    const stored = await Promise.all(signingSecretIds(blueprint).map((id) => this.store.read(owner, id)));
    return stored.flatMap((values) => values?.get('key')?.toString('base64') ?? []);
  }
}
