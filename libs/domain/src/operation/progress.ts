import { create } from '@bufbuild/protobuf';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { recordFailure } from '../failures.js';
import { type Ref, refOf } from '../kind.js';

/** What became of one actor. */
export type Result = { is: 'changed' | 'unchanged' } | { is: 'skipped' | 'failed'; why: Failure };

const problemLimit = 25;
const messageLimit = 500;

export const noProgress = (): pb.OperationProgress => create(pb.OperationProgressSchema);

export function added(one: pb.OperationProgress, other: pb.OperationProgress): pb.OperationProgress {
  return {
    ...one,
    changed: one.changed + other.changed,
    unchanged: one.unchanged + other.unchanged,
    skipped: one.skipped + other.skipped,
    failed: one.failed + other.failed,
    skips: [...one.skips, ...other.skips].slice(0, problemLimit),
    failures: [...one.failures, ...other.failures].slice(0, problemLimit),
  };
}

export function withResult(progress: pb.OperationProgress, actor: Ref, result: Result): pb.OperationProgress {
  const one = { ...noProgress(), [result.is]: 1 };
  if ('why' in result) {
    const { code, reason, message } = result.why;
    const failure = recordFailure({ code, reason, message: [...message].slice(0, messageLimit).join('') });
    one[result.is === 'failed' ? 'failures' : 'skips'] = [
      create(pb.ActorProblemSchema, { actor: refOf(actor), failure }),
    ];
  }
  return added(progress, one);
}
