import { type JsonValue, toJson } from '@bufbuild/protobuf';
import { hasReason, TorporError } from '#errors';
import { type FailedMessage, FailedMessageSchema, listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { type Action, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';
import { ageOf } from '../output/units.js';

type FailedFlags = Flags & { consumer?: string; all?: boolean };

const columns: Columns<FailedMessage> = {
  SEQUENCE: ({ sequence }) => String(sequence),
  CONSUMER: ({ consumer }) => consumer,
  RESOURCE: ({ subject }) =>
    subject
      .split('.')
      .slice(2)
      .filter((part) => part !== '_')
      .join('/'),
  EVENTS: ({ eventTypes }) => eventTypes.join(','),
  ATTEMPTS: ({ attempts }) => attempts,
  AGE: ({ failTime }) => ageOf(failTime),
  ERROR: ({ failure }) => failure?.message,
};

async function allFailed({ client, flags: { consumer } }: Session<FailedFlags>): Promise<FailedMessage[]> {
  const messages: FailedMessage[] = [];
  for await (const message of listAll(client.log.listFailedMessages, { consumer })) messages.push(message);
  return messages;
}

const documentsOf = (messages: FailedMessage[]): JsonValue[] =>
  messages.map((message) => toJson(FailedMessageSchema, message));

export const listFailed = run<FailedFlags>(async (session) => {
  const messages = await allFailed(session);
  if (session.format) await printDocument({ messages: documentsOf(messages) }, session.format);
  else if (messages.length > 0) process.stdout.write(formatTable(columns, messages));
  else remark('No failed messages.');
});

async function chosen(session: Session<FailedFlags>, sequences: string[]): Promise<FailedMessage[]> {
  if (sequences.length > 0 === Boolean(session.flags.all)) throw badInput('Give either sequences or --all.');
  const messages = await allFailed(session);
  const unknown = sequences.find((wanted) => !messages.some(({ sequence }) => String(sequence) === wanted));
  if (unknown !== undefined)
    throw badInput(`No failed message has the sequence ${JSON.stringify(unknown)}. See: torpor failed list`);
  return messages.filter(({ sequence }) => session.flags.all || sequences.includes(String(sequence)));
}

/** A message that fails again does not keep the others from their turn. */
export const settleFailed = (verb: 'retry' | 'dismiss'): Action =>
  run<FailedFlags>(async (session, sequences) => {
    const messages = await chosen(session, sequences);
    const { retryFailedMessage, dismissFailedMessage } = session.client.log;
    const settled: FailedMessage[] = [];
    for (const message of messages) {
      const { consumer, sequence } = message;
      try {
        await (verb === 'retry' ? retryFailedMessage : dismissFailedMessage)({ consumer, sequence });
        settled.push(message);
        if (!session.format)
          say(`message ${sequence} of ${consumer} ${verb === 'retry' ? 'handled' : 'dismissed'}`);
      } catch (error) {
        if (!hasReason(error, 'MESSAGE_FAILED_AGAIN')) throw error;
        remark(error.message);
      }
    }
    if (session.format) await printDocument({ messages: documentsOf(settled) }, session.format);
    else if (messages.length === 0) remark('No failed messages.');
    if (settled.length === messages.length) return;
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'MESSAGE_FAILED_AGAIN',
      message: `${messages.length - settled.length} of ${messages.length} failed again. Remove the cause, or dismiss them.`,
    });
  });
