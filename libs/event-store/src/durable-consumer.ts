import {
  AckPolicy,
  type ConsumerConfig,
  ConsumerEvents,
  type ConsumerMessages,
  type JsMsg,
  nanos,
} from 'nats';
import { unlessAborted } from '#concurrency';
import type { EventLog } from './event-log.js';
import { absentIf, apiErrors, patiently } from './jetstream-calls.js';
import { streamName } from './subjects.js';

/** How long after a process dies another takes over its work. */
export const ackWaitMs = 10_000;

const inFlightLimit = 1024;
const pullMs = 5000;
const heartbeatMs = 1000;

export const durableConfig = (name: string, subjects: string): Partial<ConsumerConfig> => ({
  durable_name: name,
  filter_subject: subjects,
  ack_policy: AckPolicy.Explicit,
  ack_wait: nanos(ackWaitMs),
  max_ack_pending: inFlightLimit,
});

/** Hands over a durable consumer's messages until the signal aborts or its leader falls silent. */
export async function consumeDurably(
  { manager, client }: EventLog,
  { name, subjects }: { name: string; subjects: string },
  callback: (message: JsMsg) => void,
  signal: AbortSignal,
): Promise<void> {
  const opening = patiently(
    async () =>
      (await manager.consumers.info(streamName, name).catch(absentIf(apiErrors.noConsumer))) ??
      manager.consumers.add(streamName, durableConfig(name, subjects)),
  );
  const consumer = client.consumers.getPullConsumerFor(await unlessAborted(opening, signal));
  const messages = await consumer.consume({
    expires: pullMs,
    idle_heartbeat: heartbeatMs,
    abort_on_missing_resource: true,
    callback,
  });
  try {
    const failure = await unlessAborted(Promise.race([messages.closed(), silenceOf(messages)]), signal);
    if (failure) throw failure;
  } finally {
    messages.stop();
  }
}

/** A new leader does not know of the pulls sent to the old one. Opening afresh is the quickest way to it. */
async function silenceOf(messages: ConsumerMessages): Promise<void> {
  for await (const { type } of await messages.status()) if (type === ConsumerEvents.HeartbeatsMissed) return;
}
