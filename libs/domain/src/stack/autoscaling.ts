import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';
import { isDeleting, requestEvaluation } from './deciders.js';
import { hasSameScale, rolesOfScalable, type Scalable, scaleOf, widthOf } from './scales.js';
import { presentSpec, type StackEvent } from './stack-kind.js';

/** Of one role, over all routers. */
export type Load = Pick<pb.RoleLoad, 'requests' | 'reach'>;

/** What one watcher has seen of a role or a group, since its scale last changed. */
export type Trend = {
  scale: pb.Scale;
  sinceMs: number;
  /** When it last needed all that it has, or more. */
  fullMs: number;
  /** The most that it has needed since then. */
  peak: number;
  /** If it needs more than it has: since when, and the least that it has needed meanwhile. */
  short?: { sinceMs: number; need: number };
  /** What this watcher last asked it to grow to, unless it has begun to shrink since. */
  asked?: { atMs: number; replicas: number };
};

/** A burst that is over sooner adds no member. */
const growAfterMs = 2000;
/** By then every router has left the draining members out, and has reported since. */
const settleMs = 3000;
/** After a growth that was taken back for a quota. */
const askAgainMs = 60_000;
const drainLimitMs = 10 * 60_000;
const defaultScaleDownSeconds = 300;
/** The share of one replica's requests that the others take on rather than have one more. */
const tolerance = 0.1;

/** A group needs what its busiest role does. */
function needOf(spec: pb.Stack, scalable: Scalable, loads: ReadonlyMap<string, Load>): number {
  const { maxReplicas, requestsPerMember } = present(scalable.autoscale);
  const needs = rolesOfScalable(spec, scalable).map((role) => {
    const capacity = requestsPerMember * widthOf(scalable, role) * present(spec.replicas);
    return capacity > 0 ? Math.ceil((loads.get(role.name)?.requests ?? 0) / capacity - tolerance) : 0;
  });
  return Math.min(maxReplicas, Math.max(present(scalable.replicas), ...needs));
}

function followed(earlier: Trend | undefined, scale: pb.Scale, need: number, nowMs: number): Trend {
  const isSame = earlier?.scale.replicas === scale.replicas && earlier.scale.draining === scale.draining;
  const asked = scale.draining > 0 ? undefined : earlier?.asked;
  const trend = isSame ? earlier : { scale, sinceMs: nowMs, fullMs: nowMs, peak: 0, asked };
  if (need < scale.replicas) return { ...trend, peak: Math.max(trend.peak, need), short: undefined };
  const short = { sinceMs: trend.short?.sinceMs ?? nowMs, need: Math.min(need, trend.short?.need ?? need) };
  return { ...trend, fullMs: nowMs, peak: 0, short: need > scale.replicas ? short : undefined };
}

/** One look at the loads. It grows soon, and shrinks only to the most that it has needed for a long time. */
export function watchScale(
  stack: pb.StackRecord,
  scalable: Scalable,
  { earlier, loads, nowMs }: { earlier?: Trend; loads: ReadonlyMap<string, Load>; nowMs: number },
): { trend: Trend; next?: pb.Scale } {
  const spec = presentSpec(stack);
  const scale = scaleOf(stack, scalable);
  const trend = followed(earlier, scale, needOf(spec, scalable, loads), nowMs);
  const to = (replicas: number, all = scale.replicas + scale.draining): { trend: Trend; next: pb.Scale } => ({
    trend,
    next: { ...scale, replicas, draining: Math.max(0, all - replicas) },
  });

  const phase = stack.status?.phase;
  // It could not grow again, so it serves with all the members that it has.
  if (phase === pb.StackPhase.HALTED || phase === pb.StackPhase.WAITING)
    return scale.draining > 0 ? to(scale.replicas + scale.draining) : { trend };

  const { short, asked } = trend;
  const wasRefused = asked && scale.replicas < asked.replicas && nowMs - asked.atMs < askAgainMs;
  if (short && !wasRefused && nowMs - short.sinceMs >= growAfterMs)
    return { ...to(short.need), trend: { ...trend, asked: { atMs: nowMs, replicas: short.need } } };

  if (scale.draining > 0) {
    const isDrained = rolesOfScalable(spec, scalable).every(
      (role) => (loads.get(role.name)?.reach ?? 0) <= scale.replicas * widthOf(scalable, role),
    );
    const limitMs = isDrained && !trend.short ? settleMs : drainLimitMs;
    return nowMs - trend.sinceMs >= limitMs ? to(scale.replicas, scale.replicas) : { trend };
  }
  const { scaleDownSeconds = defaultScaleDownSeconds } = present(scalable.autoscale);
  return nowMs - trend.fullMs >= scaleDownSeconds * 1000 ? to(trend.peak) : { trend };
}

/** Every replica of the service watches, and the first to decide is heard. It makes no revision. */
export function autoscale(
  stack: pb.StackRecord,
  seen: pb.StackRecord,
  scalable: Scalable,
  scale: pb.Scale,
): StackEvent[] {
  if (isDeleting(stack) || !hasSameScale(stack, seen, scalable)) return [];
  const before = scaleOf(stack, scalable);
  const changesMembers = before.replicas + before.draining !== scale.replicas + scale.draining;
  return [create(pb.StackAutoscaledSchema, { scale }), ...(changesMembers ? requestEvaluation(stack) : [])];
}
