import { streamName } from '#event-store';

// A subscriber's NATS user may publish only below torpor.subscriber.NAME.out, and subscribe only below
// torpor.subscriber.NAME.in. The rights are given in libs/servers/src/nats-users.ts.

export const fromSubscribers = 'torpor.subscriber.*.out.>';

export type Publication = { subject: string; reply?: string; data: Uint8Array };

/** Those of a pull consumer. A push consumer would publish to a subject of the subscriber's choice. */
const settingsAllowed = [
  ...[
    'description',
    'filter_subject',
    'filter_subjects',
    'deliver_policy',
    'opt_start_seq',
    'opt_start_time',
  ],
  ...['ack_policy', 'ack_wait', 'max_ack_pending', 'max_deliver', 'backoff', 'replay_policy', 'max_waiting'],
  ...[
    'max_batch',
    'max_bytes',
    'max_expires',
    'inactive_threshold',
    'headers_only',
    'num_replicas',
    'metadata',
  ],
];

/** What Torpor publishes for a subscriber's message: the same request to JetStream, a refusal, or nothing. */
export function relayed({ subject, reply, data }: Publication): Publication | undefined {
  const [, name = '', wanted = ''] = /^torpor\.subscriber\.([a-z0-9-]+)\.out\.(.+)$/.exec(subject) ?? [];
  const inbox = `torpor.subscriber.${name}.in.`;
  if (!name || (reply && !(reply.startsWith(inbox) && /^[\w.-]{1,256}$/.test(reply)))) return undefined;
  const consumer = `subscriber-${name}`;
  const api = (action: string): string => `$JS.API.CONSUMER.${action}.${streamName}.${consumer}`;
  const refuse = (description: string): Publication | undefined =>
    reply
      ? { subject: reply, data: Buffer.from(JSON.stringify({ error: { code: 403, description } })) }
      : undefined;

  const ackPrefix = `$JS.ACK.${streamName}.${consumer}.`;
  const isAck = wanted.startsWith(ackPrefix) && /^[\d.]+$/.test(wanted.slice(ackPrefix.length));
  if (isAck || ['MSG.NEXT', 'INFO', 'DELETE'].some((action) => wanted === api(action)))
    return { subject: wanted, reply, data };
  if (!['CREATE', 'DURABLE.CREATE'].some((action) => `${wanted}.`.startsWith(`${api(action)}.`)))
    return refuse(
      `The subscriber ${name} may use only the consumer ${consumer} of the stream ${streamName}.`,
    );

  const { config, action } = parsed(data);
  const settings = Object.entries(config ?? {}).filter(
    ([key, value]) => value && !/^(durable_)?name$/.test(key),
  );
  const [forbidden] = settings.find(([key]) => !settingsAllowed.includes(key)) ?? [];
  if (forbidden !== undefined)
    return refuse(`A subscriber has a durable pull consumer, without "${forbidden}".`);
  const creation = {
    stream_name: streamName,
    config: { ...Object.fromEntries(settings), durable_name: consumer },
    action,
  };
  return { subject: api('CREATE'), reply, data: Buffer.from(JSON.stringify(creation)) };
}

function parsed(data: Uint8Array): { config?: object; action?: unknown } {
  try {
    return JSON.parse(Buffer.from(data).toString()) ?? {};
  } catch {
    // NATS says what is wrong with an action that it does not know.
    return { action: 'malformed' };
  }
}
