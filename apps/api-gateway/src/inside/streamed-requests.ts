import { TorporError } from '#errors';

/** The first request, which says what the call is about, and then all of them from that one on. */
export async function withFirst<Request>(
  requests: AsyncGenerator<Request>,
): Promise<[first: Request, all: AsyncGenerator<Request>]> {
  const next = await requests.next();
  if (next.done) throw firstMustName('the actor');
  async function* all(first: Request): AsyncGenerator<Request> {
    yield first;
    yield* requests;
  }
  return [next.value, all(next.value)];
}

export const firstMustName = (what: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_REQUEST',
    message: `The first message must name ${what}.`,
  });
