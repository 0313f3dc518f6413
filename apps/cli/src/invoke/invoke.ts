import { InvokeActorResponseSchema } from '#protocol';
import { targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { parseHeaders } from '../flags/headers.js';
import { actor as actorKind } from '../kinds/actor.js';
import { printMessage } from '../output/resources.js';
import { remark, say, write } from '../output/terminal.js';

type InvokeFlags = Flags & { method?: string; header?: string[]; body?: string; port?: number };

/** A terminal gets no control character of the actor's, and a pipe gets the bytes as they are. */
async function printBody(body: Uint8Array): Promise<void> {
  if (process.stdout.isTTY) Buffer.from(body).toString().trimEnd().split('\n').forEach(say);
  else await write(body);
}

export const invoke = run<InvokeFlags>(async ({ client, flags, format }, [text = '', urlPath]) => {
  const answer = await client.invoke.invokeActor({
    actor: targetOf(actorKind, text, flags.atespace),
    method: flags.method?.toUpperCase() ?? (flags.body === undefined ? 'GET' : 'POST'),
    urlPath,
    port: flags.port,
    headers: parseHeaders(flags.header),
    body: Buffer.from(flags.body ?? ''),
  });
  if (format) await printMessage(InvokeActorResponseSchema, answer, format);
  else await printBody(answer.body);
  if (answer.truncated) remark('warning: This is only the start of the answer. Ingress gives all of it.');
  if (answer.status < 400) return;
  remark(`The actor answered with the status ${answer.status}.`);
  process.exitCode = 1;
});
