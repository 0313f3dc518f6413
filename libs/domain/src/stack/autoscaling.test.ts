import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { SimulatedStack } from '#test-harness';
import { autoscale, autoscaledIn, presentSpec, scaled, scaleOf, servingSpec, watchScale } from './index.js';

const policy = { maxReplicas: 5, requestsPerMember: 2, scaleDownSeconds: 60 };
const web = (more = {}) => ({ roles: [{ name: 'web', template: 'v1', autoscale: policy, ...more }] });

/** A stack and one watcher, which looks once a second. */
function watched(document: object) {
  const stack = new SimulatedStack();
  stack.apply(document);
  stack.settle();
  let earlier: ReturnType<typeof watchScale>['trend'];
  let nowMs = 0;
  const scalable = () => autoscaledIn(presentSpec(stack.record))[0];
  /** Gives each scale that it went to, as REPLICAS+DRAINING. */
  function during(seconds: number, requests: Record<string, number> = {}, reach = 1) {
    const loads = new Map(
      Object.entries(requests).map(([role, count]) => [role, { requests: count, reach }]),
    );
    const scales: string[] = [];
    for (let second = 0; second < seconds; second++) {
      nowMs += 1000;
      const { trend, next } = watchScale(stack.record, scalable(), { earlier, loads, nowMs });
      earlier = trend;
      if (!next) continue;
      stack.commit(autoscale(stack.record, stack.record, scalable(), next));
      stack.settle();
      scales.push(`${next.replicas}+${next.draining}`);
    }
    return scales;
  }
  const members = () => stack.status.roles.map(({ existing }) => existing);
  return { stack, scalable, during, members };
}

it('grows up to its maximum and shrinks to its minimum, in one revision', () => {
  const { stack, during, members } = watched(web());
  expect([during(5, { web: 6 }), during(5, { web: 99 }), members()]).toEqual([['3+0'], ['5+0'], [5]]);
  expect([during(55), during(15), members()]).toEqual([[], ['1+4', '1+0'], [1]]);
  expect(stack.status).toMatchObject({ phase: 'READY', revision: 1, scales: [] });
});

it('does not flap: not for a short burst, a load just over its target, or one that comes and goes', () => {
  const { during } = watched(web());
  expect([...during(2, { web: 50 }), ...during(100, { web: 2.1 })]).toEqual([]);
  const waves = Array.from({ length: 10 }, () => [...during(10, { web: 8 }), ...during(50)]);
  expect(waves.flat()).toEqual(['4+0']);
});

it('shrinks only to the most that it has lately needed', () => {
  const { during } = watched(web());
  during(5, { web: 10 });
  expect([...during(1, { web: 6 }), ...during(70)]).toEqual(['3+2', '3+0']);
});

it('keeps a member that it no longer uses until its requests end, and takes it back if it is needed', () => {
  const { stack, during, members } = watched(web());
  during(5, { web: 6 });
  expect([during(200, { web: 1 }, 3), members()]).toEqual([['1+2'], [3]]);
  expect(servingSpec(stack.record).roles[0].replicas).toBe(1);
  expect([during(3, { web: 4 }, 3), during(700, { web: 4 }, 3), members()]).toEqual([['2+1'], ['2+0'], [2]]);
});

it('grows a group in ratio for its busiest role, counting all replicas of the stack', () => {
  const { during, members } = watched({
    replicas: 2,
    roles: [
      { name: 'lead', template: 'v1' },
      { name: 'hand', template: 'v1', replicas: 3 },
    ],
    scalingGroups: [{ name: 'crew', roles: ['lead', 'hand'], autoscale: policy }],
  });
  expect([during(5, { hand: 24, lead: 1 }), during(5, { lead: 12 }), members()]).toEqual([
    ['2+0'],
    ['3+0'],
    [6, 18],
  ]);
});

it('keeps its size over a revision, within the new bounds', () => {
  const { stack, during, members } = watched(web());
  during(5, { web: 8 });
  const after = (revise: () => void) => [revise(), stack.settle(), members()[0]].at(-1);
  expect([
    after(() => stack.apply(web({ template: 'v2' }))),
    after(() =>
      stack.revise(scaled(stack.record, create(pb.ScaleStackRequestSchema, { target: 'web', replicas: 2 }))),
    ),
    after(() => stack.apply(web({ autoscale: { ...policy, maxReplicas: 3 } }))),
    after(() => stack.apply(web({ autoscale: null }))),
    after(() => stack.apply(web())),
  ]).toEqual([4, 4, 3, 1, 1]);
});

describe('at a quota', () => {
  const failure = { code: 'RESOURCE_EXHAUSTED', reason: 'QUOTA_ACTORS', message: 'Full.' } as const;

  it('grows as far as it may without a halt, and asks again a minute later', () => {
    const { stack, during, members } = watched(web());
    stack.sabotage = ({ wanted }) => (wanted?.place.index >= 3 ? { failure } : undefined);
    expect([during(60, { web: 99 }), members()]).toEqual([['5+0'], [3]]);
    expect(stack.status).toMatchObject({ phase: 'READY', scales: [{ replicas: 3, draining: 0 }] });
    stack.sabotage = () => undefined;
    expect([during(5, { web: 99 }), members()]).toEqual([['5+0'], [5]]);
  });

  it.each(['team-web-0', 'team-web-1'])(
    'halts rather than delete others, if %s cannot be made again',
    (name) => {
      const { stack, during, members } = watched(web());
      during(5, { web: 6 });
      stack.sabotage = () => ({ failure });
      stack.members.delete(name);
      stack.settle();
      expect([stack.status.phase, members()]).toEqual(['HALTED', [2]]);
    },
  );
});

it('serves with all its members while it is halted, since it could not grow again', () => {
  const { stack, during } = watched(web());
  during(5, { web: 6 });
  expect(during(100, { web: 1 }, 3)).toEqual(['1+2']);
  stack.sabotage = () => ({ halt: { code: 'INTERNAL', reason: 'BOOM', message: 'It broke.' } });
  stack.apply(web({ template: 'v2' }));
  stack.settle();
  expect([during(1000), during(10, { web: 99 })]).toEqual([['3+0'], []]);
});

it('hears only the first of two watchers', () => {
  const { stack, scalable, during } = watched(web());
  const seen = stack.record;
  during(5, { web: 8 });
  expect(autoscale(stack.record, seen, scalable(), { ...scaleOf(seen, scalable()), replicas: 2 })).toEqual(
    [],
  );
});
