import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { endsWithin, pause, unlessAborted } from '#concurrency';
import {
  actorOfTimer,
  formatRef,
  hasEvent,
  type Identity,
  identityOf,
  isAttempting,
  present,
  recordedError,
  timerKind,
  timers,
} from '#domain';
import { messageOf } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, Bus, explained, withCallContext } from '#messaging';
import { TimerIndex } from '#projections';
import { TimerDeliveryService, type TimerFiring, type TimerRecord } from '#protocol';
import { loggerFor, meter } from '#telemetry';
import { clockFor } from './clock.js';
import { TimerDefinitions } from './timer-definitions.js';

const log = loggerFor('timers');

const attempts = meter.createCounter('torpor.timer.attempts', {
  description: "Attempts to deliver timers' requests",
});
const delays = meter.createHistogram('torpor.timer.delay', {
  unit: 's',
  description: 'From when a firing was due until its first attempt began',
  advice: { explicitBucketBoundaries: [0.1, 0.5, 1, 5, 30, 300, 3600] },
});

/** The replica that hears of a timer looks again at once. This is for when that replica has died. */
const longestWaitMs = 5000;
const restMs = 50;
const restAfterFailureMs = 1000;

/**
 * Begins the attempts that are due, and sees them through. The event that begins one is its lock among the
 * replicas, and stays unacknowledged until the outcome is stored, so another replica repeats it if this one dies.
 */
@Injectable()
export class TimerFirings implements OnApplicationBootstrap {
  private lookAgain = (): void => {};

  constructor(
    private readonly resources: Resources,
    private readonly index: TimerIndex,
    private readonly definitions: TimerDefinitions,
    private readonly reactions: Reactions,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.background.keep('The search for due timers', (signal) => this.keepStarting(signal));
    this.reactions.add({
      name: 'fire-timers',
      kind: timerKind,
      when: ({ state }) => !state?.pending,
      run: async ({ ref, uid, state, events }) => {
        const hasBegun = hasEvent(events, 'TimerFiringStarted', 'TimerRetryStarted');
        if (hasBegun) await this.attempt({ ...ref, uid }, present(state?.firing));
        // A time has changed, or a place has come free.
        else if (!state || !isAttempting(state)) this.lookAgain();
      },
    });
  }

  private async keepStarting(signal: AbortSignal): Promise<void> {
    for (;;) {
      const news = new Promise<void>((resolve) => {
        this.lookAgain = resolve;
      });
      const { due, nextMs = Number.POSITIVE_INFINITY } = await unlessAborted(
        this.index.dueAt(Date.now()),
        signal,
      );
      const started = await Promise.all(due.map((timer) => this.start(identityOf(timer))));
      await pause(started.every(Boolean) ? restMs : restAfterFailureMs, signal);
      const waitMs = due.length > 0 ? 0 : Math.min(longestWaitMs, nextMs - Date.now());
      if (waitMs > 0) await endsWithin(unlessAborted(news, signal), waitMs);
      this.lookAgain();
    }
  }

  /** One timer's failure must not hold up the others. It is still due, and so is tried again. */
  private async start(timer: Identity): Promise<boolean> {
    try {
      await this.resources.changeIfPresent(timerKind, timer, (current) =>
        timers.startAttempt(current, clockFor(timer)),
      );
      return true;
    } catch (err) {
      log.warn({ err }, `The timer ${formatRef(timer)} could not be fired: ${messageOf(err)}`);
      return false;
    }
  }

  private async attempt(identity: Identity, attempt: TimerFiring): Promise<void> {
    const timer = await this.definitions.findLive(identity);
    if (!timer || !timers.isUnderWay(timer, attempt)) return;
    if (attempt.attempts === 1)
      delays.record((Date.now() - timestampMs(present(attempt.scheduledTime))) / 1000);
    const outcome = await this.deliver(timer);
    attempts.add(1, { reason: timers.failureOf(outcome)?.reason ?? 'OK' });
    await this.resources.changeIfPresent(timerKind, identity, (current) =>
      timers.endAttempt(current, { attempt, outcome, nowMs: Date.now() }),
    );
  }

  private async deliver(timer: TimerRecord): Promise<timers.AttemptOutcome> {
    const { signal } = this.background;
    const request = { actor: actorOfTimer(timer), ...timers.deliveryOf(timer) };
    try {
      // The actor's history then says which timer woke it.
      const { httpStatus, failure } = await withCallContext(
        { principal: `timer:${formatRef(identityOf(timer))}` },
        () => this.bus.call(TimerDeliveryService.method.deliverTimer, request, { signal }),
      );
      return { reachedActor: true, httpStatus, failure: failure && recordedError(failure) };
    } catch (error) {
      signal.throwIfAborted();
      return { reachedActor: false, failure: explained(error) };
    }
  }
}
