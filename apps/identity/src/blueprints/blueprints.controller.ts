import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { blueprintKind, blueprints, blueprintView, globalRef, identityOf, present, refOf } from '#domain';
import { commitJsonOf, LogState, Resources, subjectsMatching } from '#event-store';
import { Background, Bus, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { newSigningSecret, overlapEndAfter } from '../secrets/signing-secrets.js';
import { ValueStore } from '../secrets/value-store.js';

const api = pb.BlueprintService.method;

@Controller()
export class BlueprintsController {
  constructor(
    private readonly resources: Resources,
    private readonly state: LogState,
    private readonly store: ValueStore,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  @Handles(api.createBlueprint)
  async create(request: pb.CreateBlueprintRequest): Promise<Reply<typeof api.createBlueprint>> {
    const ref = refOf(request.blueprint?.metadata);
    const identity = { ...ref, uid: randomUUID() };
    const blueprint = {
      ...present(request.blueprint),
      metadata: create(pb.ResourceMetadataSchema, identity),
    };
    const others = await this.count();
    const { secret, values } = newSigningSecret();
    const { after } = await this.store.deposit(
      { kind: blueprintKind, identity },
      values,
      ({ valueId, checkFresh }) =>
        this.resources.execute(blueprintKind, ref, (current) => {
          checkFresh();
          return blueprints.register(current, { blueprint, valueId, others });
        }),
    );
    return { blueprint: blueprintView(present(after)), secret };
  }

  @Handles(api.updateBlueprint)
  async update({ blueprint }: pb.UpdateBlueprintRequest): Promise<Reply<typeof api.updateBlueprint>> {
    const { after } = await this.resources.change(blueprintKind, refOf(blueprint?.metadata), (current) =>
      blueprints.update(current, present(blueprint)),
    );
    return { blueprint: blueprintView(present(after)) };
  }

  @Handles(api.refreshBlueprint)
  async refresh({ name }: pb.RefreshBlueprintRequest): Promise<Reply<typeof api.refreshBlueprint>> {
    const { after } = await this.resources.change(blueprintKind, globalRef(name), blueprints.refresh);
    return { blueprint: blueprintView(present(after)) };
  }

  @Handles(api.rotateBlueprintSecret)
  async rotate(request: pb.RotateBlueprintSecretRequest): Promise<Reply<typeof api.rotateBlueprintSecret>> {
    const identity = identityOf(await this.resources.get(blueprintKind, globalRef(request.name)));
    const overlapEnd = overlapEndAfter(request.overlapSeconds);
    const { secret, values } = newSigningSecret();
    const { after } = await this.store.deposit(
      { kind: blueprintKind, identity },
      values,
      ({ valueId, checkFresh }) =>
        this.resources.change(blueprintKind, identity, (current) => {
          checkFresh();
          return blueprints.rotateSecret(current, valueId, overlapEnd);
        }),
    );
    return { blueprint: blueprintView(present(after)), secret };
  }

  @Handles(api.deleteBlueprint)
  async delete({ name }: pb.DeleteBlueprintRequest): Promise<Reply<typeof api.deleteBlueprint>> {
    const { stacks } = await this.bus.call(pb.BlueprintUseService.method.nameStacksOfBlueprint, {
      blueprint: name,
    });
    const { before } = await this.resources.change(blueprintKind, globalRef(name), (current) =>
      blueprints.remove(current, stacks),
    );
    // The event sets this off too; a caller expects to find it done.
    await this.store.destroy({ kind: blueprintKind, identity: identityOf(before) });
    return { blueprint: blueprintView(before) };
  }

  private async count(): Promise<number> {
    let count = 0;
    const subjects = subjectsMatching({ kind: blueprintKind.name, atespace: '', name: '' });
    await this.state.each(subjects, this.background.signal, (entry) => {
      if (commitJsonOf(entry).state) count++;
    });
    return count;
  }
}
