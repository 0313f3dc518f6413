import { bootstrapKind, loginKind, policyKind, tokenKind, userKind } from './access/index.js';
import { actorKind } from './actor/actor-kind.js';
import { atespaceKind } from './atespace/atespace-kind.js';
import { erasureKind } from './atespace/erasure-kind.js';
import { backupKind } from './backup/backup-kind.js';
import { blueprintKind } from './blueprint/index.js';
import { imageKind, registryKind, sweepKind, uploadKind } from './image/index.js';
import type { Kind } from './kind.js';
import { meterKind } from './meter/meter-kind.js';
import { operationKind } from './operation/operation-kind.js';
import { stackKind } from './stack/stack-kind.js';
import { tagKind } from './tag/tag-kind.js';
import { templateKind } from './template/template-kind.js';
import { pointKind } from './timeline/point-kind.js';
import { timerKind } from './timer/timer-kind.js';
import { configMapKind, secretKind } from './value-set/index.js';
import { storageClassKind, volumeKind, volumeSnapshotKind } from './volume/index.js';
import { webhookKind } from './webhook/index.js';
import { workerKind } from './worker/worker-kind.js';

export const allKinds: readonly Kind[] = [
  atespaceKind,
  templateKind,
  actorKind,
  pointKind,
  tagKind,
  timerKind,
  storageClassKind,
  volumeKind,
  volumeSnapshotKind,
  operationKind,
  stackKind,
  blueprintKind,
  secretKind,
  configMapKind,
  registryKind,
  webhookKind,
  workerKind,
  userKind,
  tokenKind,
  policyKind,
  loginKind,
  bootstrapKind,
  imageKind,
  uploadKind,
  sweepKind,
  meterKind,
  backupKind,
  erasureKind,
];

export const atespaceOwnedKinds: readonly Kind[] = allKinds.filter(({ owner }) => owner === 'atespace');
