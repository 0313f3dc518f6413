import { timestampDate } from '@bufbuild/protobuf/wkt';
import { z } from 'zod';
import { type Point, PointCause } from '#sdk';
import type { Sandboxes } from './sandboxes.js';
import { adds, destroys, note, reads, sandbox, shortName, type Tools } from './tools.js';

const why = z.string().max(256).optional().describe('Why, for the history.');

const checkpoint = z.object({
  id: z.string(),
  name: z.string().optional(),
  reason: z.string().optional(),
  made_by: z.string().describe('Such as "checkpoint", or "rewind" for the state that a rewind left.'),
  time: z.string().optional(),
});

const checkpointOf = ({ id, name, note, cause, time }: Point): z.output<typeof checkpoint> => ({
  id,
  name: name || undefined,
  reason: note || undefined,
  made_by: String(PointCause[cause]).toLowerCase(),
  time: time && timestampDate(time).toISOString(),
});

export function addTimelineTools(tools: Tools, sandboxes: Sandboxes): void {
  tools.add('checkpoint', {
    title: 'Take a checkpoint',
    description:
      "Saves a sandbox's files, memory and running processes, without stopping it. Take one before a step that " +
      'you may want to undo with rewind. The newest 32 with a name and 32 without are kept.',
    annotations: adds,
    input: {
      sandbox,
      name: shortName.optional().describe('A name to use in place of its id, such as "before-upgrade".'),
      reason: why,
    },
    output: checkpoint.shape,
    async run({ sandbox: actorName, name, reason }, { signal }) {
      const actor = await sandboxes.open(actorName, signal);
      return checkpointOf(await actor.checkpoint({ name, note: reason, signal }));
    },
  });

  tools.add('history', {
    title: 'List checkpoints',
    description: 'Lists the checkpoints that a sandbox can be rewound to or forked from, oldest first.',
    annotations: reads,
    input: { sandbox },
    output: { checkpoints: z.array(checkpoint) },
    async run({ sandbox: name }, { signal }) {
      const actor = await sandboxes.open(name, signal);
      const checkpoints: z.output<typeof checkpoint>[] = [];
      for await (const point of actor.points({ signal })) checkpoints.push(checkpointOf(point));
      return { checkpoints };
    },
  });

  tools.add('rewind', {
    title: 'Rewind a sandbox',
    description:
      "Returns a sandbox's files, memory and processes to a checkpoint. The state that it leaves is saved first, so " +
      'a rewind to "undo" takes this back. What it did to the outside world stays done.',
    annotations: destroys,
    input: {
      sandbox,
      checkpoint: shortName.describe('The id or name of a checkpoint, or "undo".'),
      reason: why,
    },
    output: {
      checkpoint: z.string().describe('The id of the checkpoint that it is now at.'),
      undo_checkpoint: z.string().describe('The id of the checkpoint with the state that it left.'),
    },
    async run({ sandbox: name, checkpoint: wanted, reason }, { signal }) {
      const actor = await sandboxes.open(name, signal);
      const id = await sandboxes.pointOf(actor, wanted, signal);
      const { undoPoint } = await actor.rewind(id, { note: reason, signal });
      return { checkpoint: id, undo_checkpoint: undoPoint };
    },
  });

  tools.add('fork', {
    title: 'Fork a sandbox',
    description:
      'Makes new sandboxes with the files, memory and running processes of another, which is left as it is. Use it ' +
      'to try several approaches side by side.',
    annotations: adds,
    input: {
      sandbox,
      names: z.array(shortName).min(1).max(10).describe('A name for each new sandbox.'),
      checkpoint: shortName
        .optional()
        .describe('The id or name of a checkpoint. Default: the present state.'),
    },
    output: { sandboxes: z.array(z.string()), note: note.describe('A caution.') },
    async run({ sandbox: name, names, checkpoint: wanted }, { signal }) {
      const actor = await sandboxes.open(name, signal);
      const at = wanted && (await sandboxes.pointOf(actor, wanted, signal));
      await actor.fork(names, { at, signal });
      return {
        sandboxes: names,
        note: 'Processes that were running share their random state with the original. Restart one before it makes keys or ids.',
      };
    },
  });
}
