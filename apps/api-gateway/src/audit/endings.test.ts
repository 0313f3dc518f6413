import { ExecService } from '#protocol';
import { ResponseStreams } from '../transport/response-streams.js';
import { reportingEnd } from './endings.js';

async function* oneReply() {
  yield {};
}

/** What the audit record is told of one streaming call. */
async function endingsOf({ places = 1, leavesAtOnce = false }) {
  const endings = [];
  const caller = new AbortController();
  const incoming = { method: ExecService.method.streamCommand, signal: caller.signal };
  const replies = new ResponseStreams(places).run(incoming, async (call) => {
    if (leavesAtOnce) caller.abort();
    return reportingEnd(oneReply(), call, async (ending) => void endings.push(ending));
  });
  await replies
    .next()
    .then(() => replies.next())
    .catch(() => {});
  return endings;
}

it('reports a stream that was read to its end, once', async () => {
  expect(await endingsOf({})).toEqual([{ outcome: 'success' }]);
});

it.each([
  ['finds no place', { places: 0 }],
  ['loses its caller', { leavesAtOnce: true }],
])('reports a stream that %s before its first reply', async (_, circumstances) => {
  expect(await endingsOf(circumstances)).toMatchObject([{ outcome: 'error', message: 'CANCELLED' }]);
});
