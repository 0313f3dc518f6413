import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  actorKind,
  atespaceKind,
  currentSnapshot,
  existing,
  globalRef,
  holderOf,
  type Identity,
  identityOf,
  isGoldenActor,
  present,
  startKeyIdsOf,
  templateKind,
  uploadIdOf,
} from '#domain';
import { TorporError } from '#errors';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { callingWorker, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { AtespaceKeys } from './atespace-keys.js';

const method = pb.SnapshotKeyService.method;

/** What a worker gets follows from the log, and not from what it asks for. */
@Controller()
export class SnapshotKeysController {
  constructor(
    private readonly keys: AtespaceKeys,
    private readonly resources: Resources,
  ) {}

  @Handles(method.getStartKeys)
  async getStartKeys(request: pb.GetStartKeysRequest): Promise<Reply<typeof method.getStartKeys>> {
    const actor = await requirePlacedOnCaller(this.resources, request);
    return { keys: await this.keys.forSnapshots(startKeyIdsOf(actor)) };
  }

  @Handles(method.getUploadKeys)
  async getUploadKeys(request: pb.GetUploadKeysRequest): Promise<Reply<typeof method.getUploadKeys>> {
    const actor = await this.requireUploadByCaller(request);
    const [own, inherited] = await Promise.all([
      this.ownerOfSnapshots(actor).then((owner) => this.keys.forNewSnapshot(owner, request.snapshotId)),
      this.keys.forSnapshots(currentSnapshot(actor)?.keyIds ?? {}),
    ]);
    return { keys: [own, ...inherited] };
  }

  @Handles(method.getSnapshotKeys)
  async getSnapshotKeys({
    keyIds,
  }: pb.GetSnapshotKeysRequest): Promise<Reply<typeof method.getSnapshotKeys>> {
    return { keys: await this.keys.forSnapshots(keyIds) };
  }

  @Handles(method.listOrphanedKeys)
  async listOrphanedKeys({
    atespaceUids,
  }: pb.ListOrphanedKeysRequest): Promise<Reply<typeof method.listOrphanedKeys>> {
    const uids = atespaceUids.length > 0 ? atespaceUids : await this.keys.atespaceUids();
    const limit = pLimit(8);
    const found = await Promise.all(uids.map((uid) => limit(() => this.keys.orphanOf(uid))));
    return { keyIds: found.filter((keyId) => keyId !== undefined) };
  }

  @Handles(method.destroyOrphanedKeys)
  async destroyOrphanedKeys({ keyIds }: pb.DestroyOrphanedKeysRequest): Promise<void> {
    for (const keyId of keyIds) await this.keys.destroyIfOrphan(keyId);
  }

  /** A suspend has given up its placement by now, so it is the capture that says whose turn it is. */
  private async requireUploadByCaller({
    actor,
    snapshotId,
  }: pb.GetUploadKeysRequest): Promise<pb.ActorRecord> {
    const worker = callingWorker();
    const record = actor?.uid ? await this.resources.find(actorKind, actor) : undefined;
    if (record && worker && snapshotId && holderOf(record) === worker && uploadIdOf(record) === snapshotId)
      return record;
    throw new TorporError({
      code: 'PERMISSION_DENIED',
      reason: 'NOT_PLACED_ON_CALLER',
      message: 'The worker that asks is not storing that snapshot of that actor.',
    });
  }

  /** A golden snapshot belongs to its template's atespace, for as long as there is the template. */
  private async ownerOfSnapshots(actor: pb.ActorRecord): Promise<Identity> {
    if (isGoldenActor(actor)) {
      const template = identityOf(present(actor.template));
      const atespace = await this.resources.find(atespaceKind, globalRef(template.atespace));
      // In this order: while the template is there, the name of its atespace cannot have passed to another.
      if (atespace && (await this.resources.find(templateKind, template))) return identityOf(atespace);
    }
    const ref = globalRef(identityOf(actor).atespace);
    return identityOf(existing(atespaceKind, ref, await this.resources.find(atespaceKind, ref)));
  }
}
