import { type JsonObject, toJson } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { messageOf, TorporError } from '#errors';
import * as pb from '#protocol';
import { badInput } from '../bad-input.js';
import { targetOf } from '../commands/names.js';
import { type Action, eachNamed, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { wholeSeconds } from '../flags/durations.js';
import { momentOf } from '../flags/moments.js';
import { nameOf, type Ref } from '../kinds/kind.js';
import { webhook as kind } from '../kinds/webhook.js';
import { printDocument, printMessage } from '../output/resources.js';
import { showSecret } from '../output/show-secret.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';

const onWebhook = <Of extends Flags>(
  work: (session: Session<Of>, webhook: Ref, rest: string[]) => Promise<void>,
): Action =>
  run<Of>((session, [name = '', ...rest]) =>
    work(session, targetOf(kind, name, session.flags.atespace), rest),
  );

function checkSuccess(attempt: pb.DeliveryAttempt | undefined): void {
  if (attempt?.reason) throw new TorporError({ ...attempt, code: 'FAILED_PRECONDITION' });
}

export const ping = onWebhook(async ({ client, format }, webhook) => {
  const response = await client.webhooks.pingWebhook({ webhook });
  if (format) await printMessage(pb.PingWebhookResponseSchema, response, format);
  checkSuccess(response.attempt);
  if (!format) say(`webhook ${nameOf(webhook)} answered ${response.attempt?.httpStatus}`);
});

export const rotate = onWebhook<Flags & { overlap?: number }>(async (session, webhook) => {
  const overlapSeconds = wholeSeconds(session.flags.overlap);
  const response = await session.client.webhooks.rotateWebhookSecret({ webhook, overlapSeconds });
  await showSecret(
    session,
    pb.RotateWebhookSecretResponseSchema,
    response,
    `webhook ${nameOf(webhook)} rotated`,
  );
});

const failureColumns: Columns<pb.WebhookFailure> = {
  ID: ({ id }) => id,
  FAILED: ({ lastAttempt }) => lastAttempt?.time && timestampDate(lastAttempt.time).toISOString(),
  RESOURCE: ({ event }) => event && `${event.kind}/${event.name}`,
  EVENT: ({ event }) => event?.type,
  ATTEMPTS: ({ attempts }) => attempts,
  ERROR: ({ lastAttempt }) => lastAttempt?.message,
};

export const failures = onWebhook(async ({ client, format }, webhook) => {
  const response = await client.webhooks.listWebhookFailures({ webhook });
  const json = toJson(pb.ListWebhookFailuresResponseSchema, response) as JsonObject;
  if (format) await printDocument({ failures: [], ...json }, format);
  else if (response.failures.length > 0) process.stdout.write(formatTable(failureColumns, response.failures));
  else remark('No failed deliveries.');
});

/** Goes on past one that fails, and then exits with 1. */
const settling = (
  outcome: string,
  settle: (session: Session, webhook: Ref, id: string) => Promise<unknown>,
): Action =>
  onWebhook<Flags & { all?: boolean }>(async (session, webhook, named) => {
    const { all } = session.flags;
    if (Boolean(all) === named.length > 0) throw badInput('Give either ids or --all.');
    const listed = all ? (await session.client.webhooks.listWebhookFailures({ webhook })).failures : [];
    if (all && listed.length === 0) remark('No failed deliveries.');
    for (const id of [...named, ...listed.map((failure) => failure.id)])
      await settle(session, webhook, id).then(
        () => say(`${id} ${outcome}`),
        (error: unknown) => {
          remark(`error: ${id}: ${messageOf(error)}`);
          process.exitCode = 1;
        },
      );
  });

export const retry = settling('delivered', async ({ client }, webhook, id) =>
  checkSuccess((await client.webhooks.retryWebhookFailure({ webhook, id })).attempt),
);

export const dismiss = settling('dismissed', ({ client }, webhook, id) =>
  client.webhooks.dismissWebhookFailure({ webhook, id }),
);

export const replay = eachNamed<Flags & { since: string }>(
  kind,
  'replay started',
  async ({ client, flags }, webhook) => {
    const sinceTime = momentOf('--since', flags.since);
    return (await client.webhooks.replayWebhook({ webhook, sinceTime })).webhook;
  },
);
