import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { secretIdsOf } from '../signing-secrets.js';

const eventSchemas = [
  pb.WebhookReservedSchema,
  pb.WebhookCreatedSchema,
  pb.WebhookCreationUndoneSchema,
  pb.WebhookUpdatedSchema,
  pb.WebhookDisabledSchema,
  pb.WebhookSecretRotatedSchema,
  pb.WebhookReplayRequestedSchema,
  pb.WebhookDeletedSchema,
] as const;

export type WebhookEvent = MessageShape<(typeof eventSchemas)[number]>;

/** Its secrets are in the vault. How far its deliveries have come is no event, since it would be delivered. */
export const webhookKind: Kind<pb.WebhookRecord, WebhookEvent> = {
  name: 'webhook',
  owner: 'atespace',
  stateSchema: pb.WebhookRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.WebhookReserved') throw unexpectedEvent(event);
    const { metadata, spec, valueId } = event;
    return create(pb.WebhookRecordSchema, { metadata, spec, valueId, pending: true });
  },

  evolve(record, event) {
    switch (event.$typeName) {
      case 'torpor.v1.WebhookReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.WebhookCreated':
        return { ...record, pending: false };
      case 'torpor.v1.WebhookUpdated':
        return { ...record, spec: event.spec, disabledBecause: '' };
      case 'torpor.v1.WebhookDisabled': {
        const spec = { ...present(record.spec), disabled: true };
        return { ...record, spec, disabledBecause: present(event.failure).message };
      }
      case 'torpor.v1.WebhookSecretRotated': {
        const { valueId, overlapEndTime } = event;
        return { ...record, valueId, overlapEndTime, formerValueId: overlapEndTime ? record.valueId : '' };
      }
      case 'torpor.v1.WebhookReplayRequested':
        return { ...record, replays: record.replays + 1, replaySinceTime: event.sinceTime };
      case 'torpor.v1.WebhookCreationUndone':
      case 'torpor.v1.WebhookDeleted':
        return undefined;
    }
  },

  valueIds: secretIdsOf,
};

export const isSending = (webhook: pb.WebhookRecord | undefined): webhook is pb.WebhookRecord =>
  webhook !== undefined && !webhook.pending && !present(webhook.spec).disabled;

/** Without how its deliveries fare. */
export function webhookView({ metadata, spec, disabledBecause }: pb.WebhookRecord): pb.Webhook {
  const { url, kinds, types, retryFor, disabled, owner } = present(spec);
  const state = disabled ? pb.WebhookStatus_State.DISABLED : pb.WebhookStatus_State.ACTIVE;
  const status = { state, message: disabledBecause, owner };
  return create(pb.WebhookSchema, { metadata, url, kinds, types, retryFor, disabled, status });
}
