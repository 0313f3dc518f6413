import { type DescMessage, type MessageShape } from '@bufbuild/protobuf';
import type { Session } from '../commands/session.js';
import { printMessage } from './resources.js';
import { remark, say } from './terminal.js';

/** The secret is alone on standard output, so that it can be piped. */
export async function showSecret<Schema extends DescMessage>(
  { format }: Session,
  schema: Schema,
  response: MessageShape<Schema> & { secret: string },
  outcome: string,
): Promise<void> {
  if (format) return printMessage(schema, response, format);
  remark(`${outcome}. Keep its secret: it is not shown again.`);
  say(response.secret);
}
