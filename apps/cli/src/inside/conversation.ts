import type { MessageInitShape } from '@bufbuild/protobuf';
import { hasReason } from '#errors';
import type { CommandInfo, CommandSpecSchema, ExecResponse, TorporClient } from '#sdk';
import type { Place } from './places.js';

export type Size = { rows: number; columns: number };
export type Input = { stdin?: Uint8Array; closeStdin?: boolean; resize?: Size };
export type Event = Pick<ExecResponse, 'event'>;

/** A new command, or the id of one that exists. */
export type Opening = Place &
  ({ command: MessageInitShape<typeof CommandSpecSchema> } | { id: string; follow: boolean });

export type Conversation = {
  client: TorporClient;
  opening: Opening;
  inputs: AsyncIterable<Input>;
  signal: AbortSignal;
};

const noDeadline = 0;

export function overGrpc(conversation: Conversation): AsyncIterable<Event> {
  const { client, opening, inputs, signal } = conversation;
  if ('id' in opening && !opening.follow) return overHttp(conversation);
  async function* requests(): AsyncGenerator<Opening | Input> {
    yield opening;
    yield* inputs;
  }
  return client.exec.exec(requests(), { signal, timeoutMs: noDeadline });
}

/** HTTP/1.1 has no two-way streams, so each input is a call of its own. */
export async function* overHttp({
  client: { exec },
  opening,
  inputs,
  signal,
}: Conversation): AsyncGenerator<Event> {
  const failing = new AbortController();
  const options = { signal: AbortSignal.any([signal, failing.signal]), timeoutMs: noDeadline };
  async function passInputs({ id, container }: CommandInfo): Promise<void> {
    const target = { actor: opening.actor, container, id };
    for await (const { resize, ...input } of inputs) {
      if (resize) await exec.resizeCommand({ ...target, size: resize }, options);
      else await exec.writeCommand({ ...target, ...input }, options);
    }
  }
  const responses =
    'id' in opening
      ? exec.attachCommand({ ...opening, noFollow: !opening.follow }, options)
      : exec.streamCommand({ ...opening, openStdin: true }, options);
  for await (const response of responses) {
    if (response.event.case === 'started') {
      passInputs(response.event.value).catch((error: unknown) => {
        if (!hasReason(error, 'COMMAND_ENDED', 'COMMAND_NOT_FOUND', 'STDIN_CLOSED')) failing.abort(error);
      });
    }
    yield response;
  }
}
