import { create, equals } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { type AtespaceEvent, atespaceKind } from '../atespace/atespace-kind.js';
import { checkGuards, preconditionFailed } from '../failures.js';
import { identityOf } from '../kind.js';
import { goldenAtespace } from '../template/golden.js';
import { fillOf } from './limits.js';

export function applyQuota(atespace: pb.AtespaceRecord, given: pb.Quota): AtespaceEvent[] {
  const identity = identityOf(atespace);
  if (identity.name === goldenAtespace) {
    throw preconditionFailed(
      'ATESPACE_RESERVED',
      `The atespace ${goldenAtespace} has no quota: a golden build counts against the atespace of its template.`,
    );
  }
  checkGuards(atespaceKind, atespace, { uid: given.metadata?.uid });
  const quota = { ...given, metadata: create(pb.ResourceMetadataSchema, identity) };
  const isSame = atespace.quota && equals(pb.QuotaSchema, atespace.quota, quota);
  return isSame ? [] : [create(pb.AtespaceQuotaAppliedSchema, { quota })];
}

export function removeQuota(atespace: pb.AtespaceRecord): AtespaceEvent[] {
  if (atespace.quota) return [create(pb.AtespaceQuotaRemovedSchema)];
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_QUOTA',
    message: `The atespace "${identityOf(atespace).name}" has no quota of its own.`,
  });
}

/** Records a measurement only if it changes what the atespace may do. */
export const recordStored = (
  atespace: pb.AtespaceRecord,
  bytes: bigint,
  limits: pb.QuotaLimits,
): AtespaceEvent[] =>
  fillOf(bytes, limits) === fillOf(atespace.storedBytes, limits)
    ? []
    : [create(pb.AtespaceStorageMeasuredSchema, { bytes })];

export function quotaView(atespace: pb.AtespaceRecord, limits: pb.QuotaLimits, used: pb.QuotaUse): pb.Quota {
  const own = atespace.quota ?? create(pb.QuotaSchema);
  const metadata = create(pb.ResourceMetadataSchema, identityOf(atespace));
  return { ...own, metadata, status: create(pb.QuotaStatusSchema, { limits, used }) };
}
