import { randomUUID } from 'node:crypto';
import { create, type JsonValue, type MessageInitShape, toJson } from '@bufbuild/protobuf';
import { type Timestamp, TimestampSchema, timestampNow } from '@bufbuild/protobuf/wkt';
import { type Identity, present, webhookKind } from '#domain';
import type { LogEntry } from '#event-store';
import { WebhookPayloadSchema, WebhookPingedSchema } from '#protocol';
import { eventsIn, resourceAfter } from '#public-events';

/** A CloudEvent in structured mode, so that the signature covers its attributes. */
export type Delivery = { id: string; body: string };

type Occurrence = MessageInitShape<typeof WebhookPayloadSchema> & { type: string; time?: Timestamp };

function cloudEvent(
  id: string,
  occurrence: Occurrence,
  extensions: Record<string, JsonValue> = {},
): Delivery {
  const { type, time, ...payload } = occurrence;
  const body = JSON.stringify({
    specversion: '1.0',
    id,
    source: `/atespaces/${payload.atespace}`,
    type: `torpor.v1.${type}`,
    subject: `${payload.kind}/${payload.name}`,
    time: toJson(TimestampSchema, present(time)),
    datacontenttype: 'application/json',
    ...extensions,
    data: toJson(WebhookPayloadSchema, create(WebhookPayloadSchema, payload)),
  });
  return { id, body };
}

/** Its id is made from the command's, which outlasts a restore. */
export function deliveryOf(entry: LogEntry, index: number): Delivery {
  const { kind, atespace, name, uid, principal, type, time, data, commandId, traceparent } = present(
    eventsIn(entry)[index],
  );
  // Padded, since CloudEvents orders sequences as text.
  const sequence = `${String(entry.sequence).padStart(16, '0')}-${String(index).padStart(3, '0')}`;
  return cloudEvent(
    `evt_${commandId}_${index}`,
    { kind, atespace, name, uid, principal, type, time, event: data, resource: resourceAfter(entry) },
    { sequence, ...(traceparent && { traceparent }) },
  );
}

export const pingOf = (webhook: Identity, principal: string): Delivery =>
  cloudEvent(`evt_${randomUUID()}_0`, {
    ...webhook,
    kind: webhookKind.name,
    principal,
    type: WebhookPingedSchema.name,
    time: timestampNow(),
    event: {},
  });
