import * as pb from '#protocol';
import { targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { actor as actorKind } from '../kinds/actor.js';
import { nameOf } from '../kinds/kind.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark } from '../output/terminal.js';
import { formatBytes, formatTimestamp } from '../output/units.js';

/** Steps that say nothing to a person beside those around them. */
const bookkeeping = ['ActorCaptured', 'ActorPointFiled'];

const words = (name: string | undefined): string | undefined => name?.toLowerCase().replaceAll('_', '-');

const entryColumns: Columns<pb.HistoryEntry> = {
  TIME: ({ time }) => formatTimestamp(time),
  EVENT: ({ type }) => type.replace(/^Actor/, ''),
  BY: ({ principal }) => principal,
  POINT: ({ point }) => point,
  WHY: ({ detail }) => detail,
};

const pointColumns = (currentPoint: string): Columns<pb.Point> => ({
  POINT: ({ id }) => id,
  NAME: ({ name }) => name,
  TIME: ({ time }) => formatTimestamp(time),
  BY: ({ principal }) => principal,
  WHY: ({ cause, sleepCause }) =>
    `${words(pb.PointCause[cause])}${sleepCause ? `:${words(pb.SleepCause[sleepCause])}` : ''}`,
  TEMPLATE: ({ template }) => nameOf(template),
  HAS: ({ scope }) =>
    scope ? (scope === pb.SnapshotContentScope.FULL ? 'memory,files' : 'files') : 'nothing',
  SIZE: ({ bytes }) => formatBytes(Number(bytes)),
  CURRENT: ({ id }) => (id === currentPoint ? 'yes' : undefined),
  NOTE: ({ note }) => note,
});

function printPoints({ points, currentPoint }: pb.ListPointsResponse | pb.GetHistoryResponse): void {
  if (points.length > 0) process.stdout.write(formatTable(pointColumns(currentPoint), points));
  else
    remark(
      'It has no points. `torpor checkpoint` makes one, and the setting keepSnapshots one at each suspend.',
    );
}

export const history = run<Flags & { limit: number; points?: boolean }>(
  async ({ client, flags, format }, [text = '']) => {
    const actor = targetOf(actorKind, text, flags.atespace);
    if (flags.points) {
      const response = await client.timeline.listPoints({ actor });
      if (format) return printMessage(pb.ListPointsResponseSchema, response, format);
      return printPoints(response);
    }
    const response = await client.timeline.getHistory({ actor, limit: flags.limit });
    if (format) return printMessage(pb.GetHistoryResponseSchema, response, format);
    if (response.more)
      remark(`Earlier events are left out: \`torpor events actor ${nameOf(actor)}\` has all.`);
    const entries = response.entries.filter(({ type }) => !bookkeeping.includes(type));
    process.stdout.write(`${formatTable(entryColumns, entries)}\n`);
    printPoints(response);
  },
);
