import { LogService } from '#protocol';
import { ResponseStreams } from './response-streams.js';

test("one caller's streams leave room for another's", async () => {
  const streams = new ResponseStreams();
  async function* endless() {
    for (;;) yield {};
  }
  const open = (principal: string) =>
    streams.run(
      { method: LogService.method.readEvents, signal: new AbortController().signal } as never,
      async (call) => {
        call.principal = principal;
        return endless();
      },
    );
  const step = (stream: AsyncGenerator) =>
    stream.next().then(
      () => 'ok',
      ({ reason }) => reason,
    );

  const greedy = Array.from({ length: 256 }, () => open('user:greedy'));
  for (const stream of greedy) expect(await step(stream)).toBe('ok');
  expect(await step(open('user:greedy'))).toBe('TOO_MANY_STREAMS');

  const modest = open('user:modest');
  expect(await step(modest)).toBe('ok');
  expect(await Promise.all(greedy.map(step))).toEqual([...Array(255).fill('ok'), 'TOO_MANY_STREAMS']);
  await modest.return(undefined);
  expect(await step(open('user:greedy'))).toBe('ok');
});
