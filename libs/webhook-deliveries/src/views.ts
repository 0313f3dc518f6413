import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { present } from '#domain';
import type { EventLog, LogEntry } from '#event-store';
import * as pb from '#protocol';
import type { Attempt, GivenUp, Progress } from './delivery-notes.js';

export const attemptView = ({ time, httpStatus, reason, message }: Attempt): pb.DeliveryAttempt =>
  create(pb.DeliveryAttemptSchema, { time: timestampFromMs(time), httpStatus, reason, message });

export function withProgress(webhook: pb.Webhook, progress: Progress | undefined): pb.Webhook {
  if (!progress) return webhook;
  const { lanes, delivered, givenUp, lastSuccessAt, lastFailure } = progress;
  const retrying = lanes.filter(({ attempts }) => attempts > 0).length;
  const isFailing = retrying > 0 && !webhook.disabled;
  const status: pb.WebhookStatus = {
    ...present(webhook.status),
    ...(isFailing && { state: pb.WebhookStatus_State.FAILING, message: lastFailure?.message ?? '' }),
    delivered: BigInt(delivered),
    retrying,
    givenUp: BigInt(givenUp),
    lastSuccessTime: lastSuccessAt === undefined ? undefined : timestampFromMs(lastSuccessAt),
    lastFailure: lastFailure && attemptView(lastFailure),
  };
  return { ...webhook, status };
}

/** The message of a delivery that was given up, if the log still has it. */
export async function messageOfFailure(
  log: EventLog,
  { sequence, index }: GivenUp,
): Promise<LogEntry | undefined> {
  const entry = index === undefined ? undefined : await log.next(sequence - 1);
  return entry?.sequence === sequence ? entry : undefined;
}
