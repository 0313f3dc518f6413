import { create } from '@bufbuild/protobuf';
import { RunCommandRequestSchema } from '#protocol';
import { LastingCalls } from './request-streams.js';

test('a gateway that stops tells a lasting call so, and its handler that the caller has not left', async () => {
  const calls = new LastingCalls();
  const connection = new AbortController();
  const call = { signal: connection.signal };
  const answer = calls.run(call as never, create(RunCommandRequestSchema), () => new Promise(() => {}));
  calls.endAll();
  connection.abort();
  await expect(answer).rejects.toMatchObject({ code: 'UNAVAILABLE', reason: 'SERVICE_STOPPING' });
  expect(call.signal.reason).toMatchObject({ code: 'UNAVAILABLE' });
});
