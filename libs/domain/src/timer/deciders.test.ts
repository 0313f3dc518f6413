import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { fold, present } from '../kind.js';
import * as timers from './deciders.js';
import { type TimerEvent, timerKind, timerView } from './timer-kind.js';

type Fields = Omit<MessageInitShape<typeof pb.TimerSchema>, '$typeName'>;

const minute = 60_000;
const actor = { atespace: 'shop', name: 'alice', uid: '00000000-0000-4000-8123-456789abcdef' };
const ok = { reachedActor: true, httpStatus: 204 };
const refused = { reachedActor: true, httpStatus: 500 };
const unreached = {
  reachedActor: false,
  failure: { code: 'FAILED_PRECONDITION', reason: 'ACTOR_HELD', message: 'It is held.' },
} as const;

/** A timer and the time. Every cron line stands for each whole minute. */
class Story {
  timer!: pb.TimerRecord;

  constructor(
    fields: Fields,
    readonly name = 'nag',
    public nowMs = 0,
  ) {
    const command = { timer: this.written(fields), uid: name, actorUid: actor.uid, clock: this.clock };
    this.record(timers.reserve(undefined, command));
    this.record(timers.settle(this.timer, undefined));
  }

  get clock() {
    const { nowMs } = this;
    return { nowMs, nextOccurrence: () => timestampFromMs((Math.floor(nowMs / minute) + 1) * minute) };
  }

  get state() {
    return pb.TimerState[present(timerView(this.timer).status).state];
  }

  get dueMs() {
    return timers.dueMsOf(this.timer);
  }

  start(nowMs = present(this.dueMs)) {
    this.nowMs = nowMs;
    return this.record(timers.startAttempt(this.timer, this.clock));
  }

  end(outcome: timers.AttemptOutcome, attempt = present(this.timer.firing)) {
    return this.record(timers.endAttempt(this.timer, { attempt, outcome, nowMs: this.nowMs }));
  }

  change(fields: Fields) {
    return this.record(timers.change(this.timer, this.written(fields), this.clock));
  }

  private written(fields: Fields) {
    const metadata = { atespace: actor.atespace, name: this.name };
    return create(pb.TimerSchema, { metadata, actor: actor.name, ...fields } as Fields);
  }

  private record(events: TimerEvent[]) {
    if (events.length > 0)
      this.timer = present(fold(timerKind, this.timer, events, timestampFromMs(this.nowMs)));
    return events.map(({ $typeName }) => $typeName.replace('torpor.v1.Timer', ''));
  }
}

const once = { at: timestampFromMs(1000) };

describe('a one-off timer', () => {
  it('fires once, not early, and not again when it is applied again', () => {
    const story = new Story(once);
    expect(story.start(999)).toEqual([]);
    expect(story.start(1000)).toEqual(['FiringStarted']);
    expect(story.start(1001)).toEqual([]);
    expect(story.end(ok)).toEqual(['Fired']);
    story.nowMs = 1000 * minute;
    expect(story.change(once)).toEqual([]);
    expect(story.change({ ...once, request: { path: '/other' } })).toEqual(['Changed']);
    expect([story.state, story.dueMs]).toEqual(['DONE', undefined]);
  });

  it('retries under one id, ever more slowly, and gives up', () => {
    const story = new Story(once);
    const seen = [];
    while (story.dueMs !== undefined) {
      const waitMs = story.dueMs - story.nowMs;
      story.start();
      const { headers } = timers.deliveryOf(story.timer).request;
      seen.push({ waitMs, id: headers['torpor-timer-id'], attempt: headers['torpor-timer-attempt'] });
      story.end(refused);
    }
    const waits = [1, 1, 3, 9, 27, 81, 243, 300, 300, 300];
    expect(seen).toEqual(
      waits.map((wait, index) => ({ waitMs: wait * 1000, id: 'nag.1000', attempt: `${index + 1}` })),
    );
    expect(story.state).toBe('FAILED');
    expect(story.timer.lastResult).toMatchObject({ httpStatus: 500, failure: { reason: 'HTTP_STATUS' } });
  });

  it('spends no attempt on an actor that it cannot reach, for a week', () => {
    const story = new Story({ ...once, maxAttempts: 1 });
    while (story.dueMs !== undefined) {
      story.start();
      story.end(unreached);
    }
    expect(Math.floor(story.nowMs / (60 * minute))).toBe(7 * 24);
    expect(story.state).toBe('FAILED');
  });

  it('can be set anew by the request that it sends', () => {
    const story = new Story(once);
    story.start();
    expect(story.change({ at: timestampFromMs(5000) })).toEqual(['Changed', 'Rescheduled']);
    expect(story.end(ok)).toEqual(['Fired']);
    expect([story.state, story.dueMs]).toEqual(['SCHEDULED', 5000]);
  });

  it('drops a retry for a new schedule', () => {
    const story = new Story(once);
    story.start();
    story.end(refused);
    story.change({ at: timestampFromMs(9000) });
    expect([story.state, story.dueMs]).toEqual(['SCHEDULED', 9000]);
  });

  it('repeats an attempt that was lost, and passes over its late outcome', () => {
    const story = new Story(once);
    story.start();
    const lost = story.timer.firing;
    expect(story.start()).toEqual(['RetryStarted']);
    expect(story.end(ok, lost)).toEqual([]);
  });

  it('refuses a time that is long past, and another actor', () => {
    expect(() => new Story(once, 'nag', 61 * minute)).toThrow(/more than an hour ago/);
    expect(() => new Story(once).change({ ...once, actor: 'bob' })).toThrow(/timer.actor: cannot be changed/);
  });
});

describe('a cron timer', () => {
  it('fires once for all that an outage has missed, and then keeps to its line', () => {
    const story = new Story({ cron: '* * * * *' });
    story.start(90.5 * minute);
    expect(timestampMs(present(story.timer.firing?.scheduledTime))).toBe(minute);
    story.end(ok);
    expect(story.dueMs).toBe(91 * minute);
  });

  it('begins no firing beside another, and goes on after one that was given up', () => {
    const story = new Story({ cron: '* * * * *', maxAttempts: 1 });
    story.start();
    expect(story.start(4 * minute)).toEqual([]);
    expect(story.end(refused)).toEqual(['FiringAbandoned']);
    story.start(4 * minute);
    expect(story.timer.firing?.id).toBe(`nag.${2 * minute}`);
    story.end(ok);
    expect(story.dueMs).toBe(5 * minute);
  });
});

describe('the limit of an actor', () => {
  const full = () =>
    Array.from({ length: timers.mostTimersOfActor }, (_, index) => new Story(once, `t${index}`));
  const roomFor = (name: string, stories: Story[]) =>
    timers.makeRoom(
      new Story(once, name).timer,
      stories.map(({ timer }) => timer),
    );

  it('counts its own timers apart from the others', () => {
    expect(roomFor('more', full())).toMatchObject({ reason: 'TOO_MANY_TIMERS' });
    expect(roomFor('more', full().slice(1))).toEqual([]);
    expect(roomFor(timers.ownTimerRef(actor, 'more').name, full())).toEqual([]);
  });

  it('lets go of the timer that ended first', () => {
    const stories = full();
    for (const [index, nowMs] of [
      [3, 9000],
      [7, 2000],
    ] as const) {
      stories[index]?.start(nowMs);
      stories[index]?.end(ok);
    }
    expect(roomFor('more', stories)).toEqual([stories[7]?.timer]);
  });
});
