import { randomUUID } from 'node:crypto';
import { type DescMessage, type JsonObject, type MessageShape, toJson } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { badInput } from '../bad-input.js';
import { parseRef, targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { actor as actorKind } from '../kinds/actor.js';
import { nameOf } from '../kinds/kind.js';
import { printDocument, printMessage } from '../output/resources.js';
import { remark, say } from '../output/terminal.js';

const labelOf = (point: pb.Point | undefined): string =>
  `point ${point?.id}${point?.name ? ` (${point.name})` : ''}`;

const hasVolumes = (actor: pb.Actor | undefined): boolean => Boolean(actor?.status?.actorVolumes.length);

async function print<Schema extends DescMessage>(
  { format }: Session,
  schema: Schema,
  response: MessageShape<Schema>,
  lines: string[],
): Promise<void> {
  if (format) await printMessage(schema, response, format);
  else lines.forEach(say);
}

export const checkpoint = run<Flags & { name?: string; note?: string }>(async (session, [text = '']) => {
  const { atespace, name, note } = session.flags;
  const actor = targetOf(actorKind, text, atespace);
  const response = await session.client.timeline.checkpointActor({ actor, name, note });
  await print(session, pb.CheckpointActorResponseSchema, response, [
    `actor ${nameOf(actor)} saved as ${labelOf(response.point)}`,
  ]);
});

export const rewind = run<Flags & { to: string; note?: string }>(async (session, [text = '']) => {
  const { atespace, to: point, note } = session.flags;
  const actor = targetOf(actorKind, text, atespace);
  const response = await session.client.timeline.rewindActor({ actor, point, note, requestId: randomUUID() });
  await print(session, pb.RewindActorResponseSchema, response, [
    `actor ${nameOf(actor)} rewound to ${labelOf(response.point)}`,
  ]);
  if (!session.format) remark(`To undo this: torpor rewind ${nameOf(actor)} --to ${response.undoPoint}`);
  if (hasVolumes(response.actor)) remark('Its external volumes are not rewound, and stay as they are.');
  if (response.wakeFailure) remark(`warning: It is not running again. ${response.wakeFailure.message}`);
});

export const fork = run<Flags & { at?: string; count?: number }>(
  async (session, [text = '', newText = '']) => {
    const { atespace, at: point, count } = session.flags;
    const actor = targetOf(actorKind, text, atespace);
    const { name, atespace: home } = parseRef(newText, actor.atespace);
    if (home !== actor.atespace) {
      throw badInput(
        `A fork stays in the atespace "${actor.atespace}". To clone an actor into another, publish a tag of it.`,
      );
    }
    if (point === '') throw badInput('--at is empty. Give a point, or leave it out for the present state.');
    const names = count ? Array.from({ length: count }, (_, index) => `${name}-${index + 1}`) : [name];
    const response = await session.client.timeline.forkActor({
      actor,
      names,
      point,
      requestId: randomUUID(),
    });
    const source = `${labelOf(response.point)} of ${nameOf(actor)}`;
    const lines = response.actors.map(({ metadata }) => `actor ${nameOf(metadata)} forked from ${source}`);
    await print(session, pb.ForkActorResponseSchema, response, lines);
    if (hasVolumes(response.actors[0]))
      remark('External volumes are not copied: a fork gets new, empty ones.');
    if (response.point?.scope !== pb.SnapshotContentScope.FULL) return;
    remark(
      "warning: A fork has its source's memory, and so shares its random state: both will make the same " +
        'random numbers, UUIDs, keys and tokens. Reseed in a wakeHook, read /dev/urandom, or restart the fork.',
    );
  },
);

export const forget = run(async (session, [text = '', ...points]) => {
  const actor = targetOf(actorKind, text, session.flags.atespace);
  const deleted: JsonObject[] = [];
  try {
    for (const idOrName of points) {
      const { point } = await session.client.timeline.deletePoint({ actor, point: idOrName });
      if (point) deleted.push(toJson(pb.PointSchema, point) as JsonObject);
      if (!session.format) say(`${labelOf(point)} of ${nameOf(actor)} deleted`);
    }
  } finally {
    if (session.format && deleted.length > 0) await printDocument({ points: deleted }, session.format);
  }
});
