import { create, equals } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { type Failure, TorporError } from '#errors';
import * as pb from '#protocol';
import { parseDuration } from '../actor/settings.js';
import { checkGuards, checkNameIsFree, type Guards, recordFailure } from '../failures.js';
import { type Identity, present } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { secretIdsOf } from '../signing-secrets.js';
import { type WebhookEvent, webhookKind } from './webhook-kind.js';

export const limitPerAtespace = 16;

const hourMs = 3_600_000;

export const retryForMs = ({ retryFor }: Pick<pb.WebhookSpec, 'retryFor'>): number =>
  retryFor ? (parseDuration(retryFor) ?? Number.NaN) : 24 * hourMs;

/** The refusal does not repeat the URL, which may hold a token. */
export function checkSpec(spec: pb.WebhookSpec): void {
  const url = /^https?:\/\/\S+$/i.test(spec.url) && URL.canParse(spec.url) ? new URL(spec.url) : undefined;
  if (!url) throw invalid('url', 'must begin with http:// or https://, name a host and have no spaces');
  if (url.username || url.password)
    throw invalid('url', 'must hold no user or password: let the receiver check the signature');
  if (!/^(\d{1,9}(\.\d{1,9})?[smhd])*$/.test(spec.retryFor) || !(retryForMs(spec) <= 72 * hourMs))
    throw invalid('retry_for', 'must be a time of at most 72h, such as 90s, 30m or 1h30m');
}

export function reserve(
  current: pb.WebhookRecord | undefined,
  reservation: { metadata: Identity; spec: pb.WebhookSpec; valueId: string },
): WebhookEvent[] {
  checkNameIsFree(webhookKind, current);
  return [create(pb.WebhookReservedSchema, reservation)];
}

export const settle: Settle<pb.WebhookRecord, WebhookEvent> = settlingBy(
  pb.WebhookCreatedSchema,
  pb.WebhookCreationUndoneSchema,
);

export function update(webhook: pb.WebhookRecord, spec: pb.WebhookSpec, guards?: Guards): WebhookEvent[] {
  checkGuards(webhookKind, webhook, guards);
  const isSame = equals(pb.WebhookSpecSchema, present(webhook.spec), spec);
  return isSame ? [] : [create(pb.WebhookUpdatedSchema, { spec })];
}

/** `found` is the webhook that had the fault. An update since may have mended it. */
export function disable(webhook: pb.WebhookRecord, found: pb.WebhookRecord, why: Failure): WebhookEvent[] {
  const isSame = webhook.metadata?.version === found.metadata?.version;
  return isSame ? [create(pb.WebhookDisabledSchema, { failure: recordFailure(why) })] : [];
}

export function rotateSecret(
  webhook: pb.WebhookRecord,
  valueId: string,
  overlapEndTime: Timestamp | undefined,
): WebhookEvent[] {
  const releasedValueIds = secretIdsOf(webhook).slice(overlapEndTime ? 1 : 0);
  return [create(pb.WebhookSecretRotatedSchema, { valueId, overlapEndTime, releasedValueIds })];
}

export const tooMany = (atespace: string): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_WEBHOOKS',
    message: `The atespace "${atespace}" has ${limitPerAtespace} webhooks, which is the limit. Delete one first.`,
  });

const invalid = (field: string, cause: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_REQUEST',
    message: `webhook.${field}: ${cause}`,
  });
