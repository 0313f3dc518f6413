import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Activity, percentile, windowMs } from './activity.js';
import { reseated } from './seating.js';

describe('the seating', () => {
  const on = (name, worker?) => ({
    ref: { atespace: 'shop', name },
    actor: { status: { workerAssignment: worker && { worker: { name: worker } } } },
  });
  const places = (seating) =>
    [...seating.values()].map(({ actor, worker, slot }) => `${actor.name} ${worker} ${slot}`);
  const three = reseated(new Map(), [on('a', 'w'), on('b', 'w'), on('c', 'w')]);

  it('leaves the others in place when one sleeps, and gives its slot to the next', () => {
    const two = reseated(three, [on('a'), on('c', 'w')]);
    expect(places(two)).toEqual(['b w 1', 'c w 2']);
    expect(places(reseated(two, [on('d', 'w')]))).toEqual(['b w 1', 'c w 2', 'd w 0']);
  });

  it('frees the slot of one that is gone, or on another worker', () => {
    const after = reseated(three, [{ ref: on('a').ref }, on('b', 'v'), on('d', 'w'), on('e', 'w')]);
    expect(places(after)).toEqual(['b v 0', 'c w 2', 'd w 0', 'e w 1']);
  });
});

describe('the activity', () => {
  const event = (sequence, name, type, ms) => ({
    sequence: BigInt(sequence),
    atespace: 'shop',
    name,
    uid: name,
    type: `Actor${type}`,
    time: timestampFromMs(ms),
  });
  function after(...batches) {
    const activity = new Activity();
    for (const events of batches) activity.add(events);
    return activity;
  }

  it('times wakes that overlap, once each though the past and the stream both have them', () => {
    const events = [
      event(1, 'a', 'ResumeStarted', 0),
      event(2, 'b', 'ResumeStarted', 10),
      event(3, 'b', 'Resumed', 50),
      event(4, 'a', 'Resumed', 200),
    ];
    const { wakes, happenings } = after(events.slice(0, 3), events.slice(1));
    expect(wakes.map(({ tookMs }) => tookMs)).toEqual([40, 200]);
    expect(happenings.map(({ actor }) => actor.name)).toEqual(['a', 'b']);
    expect([percentile(wakes, 50), percentile(wakes, 99), percentile([], 50)]).toEqual([40, 200, undefined]);
  });

  it('gives no time for a wake that failed, or whose start it missed', () => {
    const { wakes, happenings } = after([
      event(1, 'a', 'ResumeStarted', 0),
      event(2, 'a', 'Crashed', 5),
      event(3, 'b', 'Resumed', 9),
    ]);
    expect([wakes, happenings.map(({ what }) => what)]).toEqual([[], ['woke', 'crashed']]);
  });

  it('takes no golden build for a wake', () => {
    const build = [event(1, 'a', 'ResumeStarted', 0), event(2, 'a', 'Resumed', 5)];
    expect(after(build.map((each) => ({ ...each, atespace: 'ate-golden' }))).happenings).toEqual([]);
  });

  it('forgets wakes that have left the window', () => {
    const wake = (at) => [event(at, 'a', 'ResumeStarted', at), event(at + 1, 'a', 'Resumed', at + 1)];
    expect(after(wake(1), wake(windowMs + 9)).wakes).toEqual([{ time: windowMs + 10, tookMs: 1 }]);
  });
});
