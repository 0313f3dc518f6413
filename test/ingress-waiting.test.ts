import { text } from 'node:stream/consumers';
import { eventually, ref, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1', '--slots', '2'],
  env: {
    TORPOR_WAKE_QUEUE_LIMIT: '4',
    TORPOR_PARKING_LIMIT: '2',
    TORPOR_WAKE_TIMEOUT_SECONDS: '12',
    TORPOR_INGRESS_SILENCE_SECONDS: '5',
  },
});

beforeAll(async () => {
  for (const name of ['awake', 'talker', 'a', 'b', 'c', 'd', 'e']) await site.createActor(name);
  await site.api.control.resumeActor({ actor: ref('awake') });
  await site.api.control.createActor({
    actor: {
      metadata: ref('nowhere'),
      actorTemplate: ref('workbench'),
      workerSelector: { matchLabels: { no: 'such' } },
    },
  });
});

/** Takes the last slot with a long request, so that wakes wait for room. Gives the function that ends it. */
async function holdLastSlot() {
  const { outgoing, response } = site.open('talker', { path: '/echo', method: 'POST' });
  const chatter = setInterval(() => outgoing.write('.'), 200);
  const answer = await response;
  expect(answer.statusCode).toBe(200);
  // Past its first second, a request is no longer waited for by an eviction, but spared.
  await eventually(() => expect(answer.readableLength).toBeGreaterThan(8));
  return async () => {
    clearInterval(chatter);
    outgoing.end();
    await text(answer);
  };
}

/** A request that can be left, and whose answer can be looked at before it has come. */
function begin(name: string) {
  const { outgoing, response } = site.open(name);
  outgoing.end();
  const request = {
    outcome: undefined as string | undefined,
    leave: () => outgoing.destroy(),
    answered: response.then(
      ({ statusCode, headers }) => {
        request.outcome = [statusCode, headers['torpor-reason'], headers['retry-after']].join(' ').trim();
      },
      () => {},
    ),
  };
  return request;
}

const outcomesOf = (requests: ReturnType<typeof begin>[]) => requests.flatMap(({ outcome }) => outcome ?? []);
const overflow = '503 TOO_MANY_WAITING 1';

describe('with no room for a wake', () => {
  let release: () => Promise<void>;
  beforeAll(async () => {
    release = await holdLastSlot();
  });
  afterAll(() => release());

  it('refuses what the queue cannot hold, while an awake actor answers', async () => {
    const requests = ['a', 'b', 'c', 'd', 'e'].map(begin);
    await eventually(() => expect(outcomesOf(requests)).toEqual([overflow]));
    expect(await site.count('awake')).toEqual({ memory: 1, file: 1 });
    expect(outcomesOf(requests)).toEqual([overflow]);
    for (const { leave } of requests) leave();
  });

  it("gives another actor's request a place in a queue that one has flooded", async () => {
    await site.count('awake');
    const flood = ['a', 'a', 'a', 'a', 'a', 'a'].map(begin);
    await eventually(() => expect(outcomesOf(flood)).toEqual([overflow, overflow]));
    const other = begin('b');
    await eventually(() => expect(outcomesOf(flood)).toEqual([overflow, overflow, overflow]));
    expect(other.outcome).toBeUndefined();
    for (const { leave } of [...flood, other]) leave();
    for (const name of ['a', 'b', 'c', 'd', 'e']) await site.api.control.deleteActor({ actor: ref(name) });
  });

  it('gives a caller that joins a wake its own deadline', async () => {
    await site.createActor('late');
    const first = begin('late');
    // These and the silent request take 5 s each, which uses up most of the first caller's time.
    const parked = ['nowhere', 'nowhere', 'nowhere'].map(begin);
    await Promise.all(parked.map(({ answered }) => answered));
    expect(outcomesOf(parked).sort()).toEqual([
      '503 NO_SUITABLE_WORKER 1',
      '503 NO_SUITABLE_WORKER 1',
      overflow,
    ]);
    const silent = await site.call('awake', { path: '/run', method: 'POST', body: 'new Promise(() => {})' });
    expect(silent).toMatchObject({ status: 504, headers: { 'torpor-reason': 'ACTOR_SILENT' } });

    const second = begin('late');
    await first.answered;
    await site.count('awake');
    expect([first.outcome, second.outcome]).toEqual(['504 WAKE_TIMED_OUT', undefined]);
    second.leave();
  });
});

it('serves a parked request once its obstacle is gone', async () => {
  await eventually(() => site.count('late'));
  await site.call('late', { path: '/exit' });
  await site.untilState('late', 'CRASHED');
  const requests = ['late', 'late', 'late'].map(begin);
  // The third finds both parking places taken.
  await eventually(() => expect(outcomesOf(requests)).toEqual([overflow]));
  await site.api.control.revertActor({ actor: ref('late') });
  await Promise.all(requests.map(({ answered }) => answered));
  expect(outcomesOf(requests).sort()).toEqual(['200', '200', overflow]);
});

it('measures routing and parking, and names no actor', async () => {
  const lines = async () =>
    (await (await fetch(`${site.torpor.connection().operations.services}/metrics`)).text())
      .split('\n')
      .filter((line) => line.startsWith('atenet_router_'));
  const total = async (name: string, ...labels: string[]) =>
    (await lines())
      .filter((line) => new RegExp(`^atenet_router_${name}[{ ]`).test(line))
      .filter((line) => labels.every((label) => line.includes(label)))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  const routed = (...labels: string[]) => total('route_duration(_seconds)?_count', ...labels);
  const counts = async () => [
    await routed('outcome="not_found"', 'resume="none"'),
    await routed('outcome="ok"', 'resume="triggered"', 'ate_template_name="workbench"'),
    await total('parking_wait_duration(_seconds)?_count', 'outcome="budget_exhausted"'),
    await total('parking_rejected_total'),
    await total('parking_active'),
  ];
  await site.createActor('measured');
  const before = await counts();

  await site.call('nobody');
  await site.count('measured');
  const requests = ['nowhere', 'nowhere', 'nowhere'].map(begin);
  await eventually(async () => expect(await total('parking_active')).toBe(2));
  await Promise.all(requests.map(({ answered }) => answered));

  expect((await counts()).map((count, index) => count - Number(before[index]))).toEqual([1, 1, 2, 1, 0]);
  expect((await lines()).join()).not.toMatch(/measured|nowhere/);
});
