import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { commitScopeOf, currentSnapshot, keyIdsOfUpload, present, snapshotUri } from '#domain';
import * as pb from '#protocol';
import { Stays } from '../volumes/stays.js';
import { Agents } from './agents.js';

export type Upload = { snapshot?: pb.StoredSnapshot; crash?: pb.CrashReport };

/** Has workers turn their captures into snapshots. */
@Injectable()
export class Uploads {
  constructor(
    private readonly agents: Agents,
    private readonly stays: Stays,
  ) {}

  /** Gives a crash instead if the capture is gone. */
  async store(
    actor: pb.ActorRecord,
    capture: Pick<pb.LocalCapture, 'id' | 'scope'>,
    id: string,
  ): Promise<Upload> {
    await this.stays.saveAll(actor, capture.id);
    const { metadata, snapshotConfig } = present(actor.template);
    const scope = capture.scope === pb.SnapshotContentScope.FULL ? commitScopeOf(actor) : capture.scope;
    const parent = currentSnapshot(actor);
    const { crash, objects, bytes, writtenBytes, memoryBytes, store, keyId } = await this.agents.call(
      actor,
      pb.AgentService.method.upload,
      {
        captureId: capture.id,
        snapshotId: id,
        parentId: parent?.id,
        scope,
        storageLocation: snapshotConfig?.storageLocation,
      },
    );
    if (crash) return { crash };
    const cpuProfile = scope === pb.SnapshotContentScope.FULL ? actor.lastCpu : '';
    const named = { id, scope, templateUid: metadata?.uid, uri: snapshotUri(actor, id), cpuProfile };
    const stored = {
      objects,
      bytes,
      writtenBytes,
      memoryBytes,
      store,
      keyIds: keyIdsOfUpload({ id, keyId, objects }, parent),
    };
    return { snapshot: create(pb.StoredSnapshotSchema, { ...named, ...stored }) };
  }
}
