import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { hasCode, hasReason, TorporError } from '#errors';
import type { Timer } from '#protocol/public';
import { answered, type Cancellable, type Context, type Ref } from '../context.js';
import { invalidArgument } from '../failures.js';
import { listAll } from '../paging.js';

export type TimerOptions = Cancellable &
  ({ at: Date } | { afterMs: number } | { cron: string; timeZone?: string }) & {
    /** Default: a POST to "/", on the port in the actor's settings. */
    request?: {
      method?: string;
      path?: string;
      port?: number;
      headers?: Record<string, string>;
      body?: string;
    };
    maxAttempts?: number;
    /** How long the actor has to answer. */
    timeoutMs?: number;
  };

function scheduleOf(options: TimerOptions): Partial<Pick<Timer, 'at' | 'cron' | 'timeZone'>> {
  if ('cron' in options) return { cron: options.cron, timeZone: options.timeZone };
  const at = 'at' in options ? new Date(options.at) : new Date(Date.now() + options.afterMs);
  if (!Number.isNaN(at.getTime())) return { at: timestampFromDate(at) };
  throw invalidArgument(
    'INVALID_REQUEST',
    'A timer needs a date in "at", a number in "afterMs", or a line in "cron".',
  );
}

/** The timers of one actor. Their names are unique in its atespace. */
export class ActorTimers {
  readonly #context: Context;

  constructor(
    context: Context,
    private readonly actor: Ref,
  ) {
    this.#context = context;
  }

  /** Creates it, or replaces this actor's timer of that name. */
  async set(name: string, options: TimerOptions): Promise<Timer> {
    const { request, maxAttempts, timeoutMs, signal } = options;
    const timer = {
      metadata: { atespace: this.actor.atespace, name },
      actor: this.actor.name,
      ...scheduleOf(options),
      request,
      maxAttempts,
      timeout: timeoutMs === undefined ? undefined : `${Math.ceil(timeoutMs)}ms`,
    };
    try {
      return answered((await this.#context.api.timers.applyTimer({ timer }, { signal })).timer);
    } catch (cause) {
      if (!hasReason(cause, 'IMMUTABLE_FIELD')) throw cause;
      const message = `Another actor in the atespace has a timer "${name}". Put the actor's name in the timer's.`;
      throw new TorporError({ code: 'ALREADY_EXISTS', reason: 'TIMER_NAME_TAKEN', message, cause });
    }
  }

  list({ signal }: Cancellable = {}): AsyncGenerator<Timer> {
    const { atespace, name: actor } = this.actor;
    return listAll(this.#context.api.timers.listTimers, { atespace, actor }, { signal });
  }

  /** False if this actor has none of that name. */
  async delete(name: string, { signal }: Cancellable = {}): Promise<boolean> {
    const { timers } = this.#context.api;
    const ref = { atespace: this.actor.atespace, name };
    try {
      const { timer } = await timers.getTimer({ timer: ref }, { signal });
      if (timer?.actor !== this.actor.name) return false;
      await timers.deleteTimer({ timer: ref, options: { uid: timer.metadata?.uid } }, { signal });
      return true;
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return false;
      throw error;
    }
  }
}
