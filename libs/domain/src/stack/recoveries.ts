import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { diskLimitReason } from '../actor/max-disk.js';
import { identityOf, present } from '../kind.js';
import { presentSpec } from './stack-kind.js';

/** A crash that comes this long after the last begins a new series. */
const seriesMs = 10 * 60_000;
const firstDelayMs = 1000;
const longestDelayMs = 60_000;

export type DueRecovery = { recovery: pb.MemberRecovery; dueMs: number };

/** Undefined if the crashed member is lost. The count goes by its name, so a successor carries it on. */
export function recoveryOf(stack: pb.StackRecord, actor: pb.ActorRecord): DueRecovery | undefined {
  // One that was stopped for its use of the disk would only go on writing.
  if (actor.hold || actor.crashReason === diskLimitReason) return undefined;
  const { name } = identityOf(actor);
  const crashTime = present(actor.crash?.crashTime);
  const last = stack.recoveries.find((each) => each.name === name);
  const sinceMs = last ? timestampMs(crashTime) - timestampMs(present(last.crashTime)) : Infinity;
  // It was begun for this very crash, by a process that died.
  if (last && sinceMs === 0) return { recovery: last, dueMs: 0 };
  const earlier = last && sinceMs < seriesMs ? last.count : 0;
  if (earlier >= present(presentSpec(stack).maxRecoveries)) return undefined;
  return {
    recovery: create(pb.MemberRecoverySchema, { name, count: earlier + 1, crashTime }),
    dueMs: timestampMs(crashTime) + Math.min(longestDelayMs, firstDelayMs * 2 ** earlier),
  };
}
