import { randomBytes, randomUUID } from 'node:crypto';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import {
  actors,
  fold,
  identityOf,
  isVisible,
  type OperationEvent,
  operationKind,
  operations,
  operationView,
  present,
  refOf,
  upgradeOf,
} from '#domain';
import { Purges, Reservations, Resources } from '#event-store';
import { currentPrincipal, Handles, type Reply } from '#messaging';
import { Belongings } from '#projections';
import * as pb from '#protocol';
import { Selections } from './selections.js';

const { startMandated, continueMandated, undoMandated } = pb.MandatedOperationService.method;
const { haltOperation, deleteOperation } = pb.OperationService.method;

/** The operation as these events would leave it. */
const imagined = (before: pb.OperationRecord | undefined, events: OperationEvent[]): pb.OperationRecord =>
  present(fold(operationKind, before, events, timestampNow()));

@Controller()
export class OperationsController {
  constructor(
    private readonly resources: Resources,
    private readonly reservations: Reservations,
    private readonly belongings: Belongings,
    private readonly selections: Selections,
    purges: Purges,
  ) {
    purges.join(operationKind, (identity) => resources.change(operationKind, identity, operations.discard));
  }

  @Handles(startMandated)
  async start({
    request,
    mandate,
    matched: owned,
  }: pb.StartMandatedRequest): Promise<Reply<typeof startMandated>> {
    const { atespace, name, spec: given, dryRun } = present(request);
    const spec = operations.checkedSpec(present(given));
    const refusal = atespace && (await this.reservations.refusalOfChildIn(atespace));
    if (refusal) throw refusal;
    const { to } = await this.selections.templatesOf({ spec });
    const upgrade = upgradeOf({ spec });
    if (upgrade && !isVisible(to)) throw actors.templateMissing(refOf(upgrade.to));

    const identity = {
      atespace,
      name: name || `${spec.action.case}-${randomBytes(4).toString('hex')}`,
      uid: randomUUID(),
    };
    const command = { identity, spec, mandate: present(mandate), matched: 0, templateUid: to?.metadata?.uid };
    const draft = imagined(
      undefined,
      operations.start(await this.resources.find(operationKind, refOf(identity)), command),
    );
    if (dryRun) return { plan: await this.selections.plan(draft) };
    await this.makeWay(atespace);
    const matched = spec.action.case === 'deleteStack' ? owned : await this.selections.count(draft);
    const { after } = await this.resources.execute(operationKind, identity, (current) =>
      operations.start(current, { ...command, matched }),
    );
    return { operation: operationView(present(after)) };
  }

  @Handles(haltOperation)
  async halt({ operation }: pb.HaltOperationRequest): Promise<Reply<typeof haltOperation>> {
    const cause = operations.haltBecause('BY_REQUEST', `${currentPrincipal()} halted it.`);
    const { after } = await this.resources.change(operationKind, refOf(operation), (current) =>
      operations.requestHalt(current, cause),
    );
    return { operation: operationView(present(after)) };
  }

  @Handles(continueMandated)
  async goOn({ operation, mandate }: pb.ContinueMandatedRequest): Promise<Reply<typeof continueMandated>> {
    const { after } = await this.resources.change(operationKind, present(operation), (current) =>
      operations.goOn(current, present(mandate)),
    );
    return { operation: operationView(present(after)) };
  }

  @Handles(undoMandated)
  async undo({ operation, mandate, dryRun }: pb.UndoMandatedRequest): Promise<Reply<typeof undoMandated>> {
    const decide = (current: pb.OperationRecord): OperationEvent[] =>
      operations.undo(current, present(mandate));
    if (dryRun) {
      const stored = await this.resources.get(operationKind, present(operation));
      const plan = await this.selections.plan(imagined(stored, decide(stored)));
      return { operation: operationView(stored), plan };
    }
    const { after } = await this.resources.change(operationKind, present(operation), decide);
    return { operation: operationView(present(after)) };
  }

  @Handles(deleteOperation)
  async delete({ operation }: pb.DeleteOperationRequest): Promise<Reply<typeof deleteOperation>> {
    const { before } = await this.resources.change(
      operationKind,
      refOf(operation),
      operations.deleteOperation,
    );
    return { operation: operationView(before) };
  }

  private async makeWay(atespace: string): Promise<void> {
    const all: pb.OperationRecord[] = [];
    for await (const page of this.belongings.pages(operationKind, atespace)) all.push(...page);
    for (const old of operations.makingWay(all)) {
      await this.resources.changeIfPresent(operationKind, identityOf(old), (current) =>
        current.step === old.step ? operations.discard() : [],
      );
    }
  }
}
