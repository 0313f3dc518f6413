import pLimit from 'p-limit';
import { endsWithin } from '#concurrency';

/** A call to a mount that hangs keeps its thread, so one of Node's few is always left for other work. */
const limit = pLimit(Math.max(1, (Number(process.env.UV_THREADPOOL_SIZE) || 4) - 1));

/** Gives up on a call to the file system after a time. One that has begun cannot be stopped: `undo` gets its result. */
export async function fileCall<Result>(
  call: () => Promise<Result>,
  timeoutMs: number,
  undo?: (late: Result) => Promise<unknown> | undefined,
): Promise<Result> {
  const silence = (): Error => new Error(`it did not answer within ${timeoutMs / 1000} s`);
  let isGivenUp = false;
  const result = limit(() => (isGivenUp ? Promise.reject(silence()) : call()));
  if (await endsWithin(result, timeoutMs)) return result;
  isGivenUp = true;
  result.then(undo).catch(() => {});
  throw silence();
}
