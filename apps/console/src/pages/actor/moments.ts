import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import type { HistoryEntry, Point } from '#protocol/public';

/** What happened to an actor, with the start and the end of an operation as one. */
export type Happening = {
  type: string;
  time: Timestamp | undefined;
  principal: string;
  detail: string;
  tookMs?: number;
};

export type Moment = { key: string } & ({ point: Point } | { happening: Happening });

/** Steps that say nothing to a person beside those around them. */
const bookkeeping = ['ActorCaptured', 'ActorPointFiled', 'ActorGoldenPinned'];

const startOf: Record<string, string> = {
  ActorCreated: 'ActorReserved',
  ActorResumed: 'ActorResumeStarted',
  ActorSuspended: 'ActorSuspendStarted',
  ActorPaused: 'ActorPauseStarted',
  ActorCheckpointed: 'ActorCheckpointStarted',
  ActorReverted: 'ActorRevertStarted',
  ActorRewound: 'ActorRewindStarted',
};

function happeningOf({ type, time, principal, detail, point }: HistoryEntry, start?: Happening): Happening {
  const target = type === 'ActorRewound' && `to point ${point}`;
  return {
    type,
    time,
    principal: start?.principal ?? principal,
    detail: [target, start?.detail, detail].filter(Boolean).join(', '),
    tookMs: start?.time && time && timestampMs(time) - timestampMs(start.time),
  };
}

/** Newest first. A point stands where it was kept, or at the end if that was before these entries. */
export function momentsOf(entries: HistoryEntry[], points: Point[]): Moment[] {
  const unplaced = new Map(points.map((point) => [point.id, point]));
  const moments = new Set<Moment>();
  const latest = new Map<string, Moment & { happening: Happening }>();
  for (const entry of entries.filter(({ type }) => !bookkeeping.includes(type))) {
    const point = entry.type === 'ActorPointKept' ? unplaced.get(entry.point) : undefined;
    if (point) {
      unplaced.delete(point.id);
      moments.add(momentOf(point));
      continue;
    }
    const start = latest.get(startOf[entry.type] ?? '');
    if (start) {
      moments.delete(start);
      latest.delete(start.happening.type);
    }
    const key = `${entry.sequence} ${entry.type} ${entry.point}`;
    const moment = { key, happening: happeningOf(entry, start?.happening) };
    latest.set(entry.type, moment);
    moments.add(moment);
  }
  return [...[...unplaced.values()].map(momentOf), ...moments].reverse();
}

const momentOf = (point: Point): Moment => ({ key: point.id, point });
