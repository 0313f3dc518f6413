import { InvokeActorResponseSchema } from '#protocol';
import { targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { wholeSeconds } from '../flags/durations.js';
import { parseHeaders } from '../flags/headers.js';
import { actor as actorKind } from '../kinds/actor.js';
import { printMessage } from '../output/resources.js';
import { harmless, remark, write } from '../output/terminal.js';

type InvokeFlags = Flags & { method?: string; header?: string[]; body?: string; port?: number };

const longestAnswerSeconds = 300;

/** A pipe gets the bytes as they are. */
function shown(body: Uint8Array): string | Uint8Array {
  if (!process.stdout.isTTY || body.length === 0) return body;
  return `${Buffer.from(body).toString().trimEnd().split('\n').map(harmless).join('\n')}\n`;
}

export const invoke = run<InvokeFlags>(async ({ client, flags, format }, [text = '', urlPath]) => {
  const answer = await client.invoke.invokeActor({
    actor: targetOf(actorKind, text, flags.atespace),
    method: flags.method?.toUpperCase() ?? (flags.body === undefined ? 'GET' : 'POST'),
    urlPath,
    port: flags.port,
    headers: parseHeaders(flags.header),
    body: Buffer.from(flags.body ?? ''),
    timeoutSeconds: Math.min(wholeSeconds(flags.timeout) ?? 0, longestAnswerSeconds),
  });
  if (format) await printMessage(InvokeActorResponseSchema, answer, format);
  else await write(shown(answer.body));
  if (answer.truncated) remark('warning: This is only the start of the answer. Ingress gives all of it.');
  if (answer.status < 400) return;
  remark(`The actor answered with the status ${answer.status}.`);
  process.exitCode = 1;
});
