import { backoff } from '#concurrency';
import { hasCode, TorporError } from '#errors';
import { ActorState, type LabeledActor } from '#protocol/public';
import {
  answered,
  type Cancellable,
  type Context,
  formatName,
  type Name,
  type Ref,
  resolveName,
} from '../context.js';
import { invalidArgument } from '../failures.js';
import { listAll } from '../paging.js';
import { wait, wasLost } from '../retries.js';
import { ActorHandle, type ActorInfo, type ActorStateName, infoOf } from './actor-handle.js';

export type CreateOptions = Cancellable & {
  /** A bare name is one in the actor's atespace. */
  template: Name;
  labels?: Record<string, string>;
  /** A tag whose snapshot it starts from. */
  tag?: Name;
};

export type GetOrCreateOptions = CreateOptions & {
  /** Takes an actor that exists even if it has another template, as it does after an upgrade. */
  anyTemplate?: boolean;
};

export type ListOptions = Cancellable & {
  /** Default: the client's, or else all. */
  atespace?: string;
  /** Labels that it must have, or a selector such as "plan in (pro,team),!trial". */
  labels?: Record<string, string> | string;
  namePrefix?: string;
  nameContains?: string;
  states?: ActorStateName[];
  template?: Name;
  worker?: string;
};

/** About 30 s in all. */
const raceRounds = 20;

/** Creates and finds actors. */
export class Actors {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  /** The actor is asleep until it is first used. Fails with ALREADY_EXISTS if the name is taken. */
  async create(name: Name, { template, labels, tag, signal }: CreateOptions): Promise<ActorHandle> {
    const ref = resolveName(name, this.#context.atespace);
    const actor = {
      metadata: ref,
      labels,
      actorTemplate: resolveName(template, ref.atespace),
      sourceTag: tag === undefined ? undefined : resolveName(tag, ref.atespace),
    };
    await this.#context.api.fleets.createLabeledActor({ actor }, { signal });
    return new ActorHandle(this.#context, ref, { created: true });
  }

  /** Fails with NOT_FOUND if there is none. */
  async get(name: Name, options: Cancellable = {}): Promise<ActorHandle> {
    const actor = new ActorHandle(this.#context, resolveName(name, this.#context.atespace));
    await actor.info(options);
    return actor;
  }

  /** Callers that race all get the one actor. One that exists keeps its labels. */
  async getOrCreate(name: Name, options: GetOrCreateOptions): Promise<ActorHandle> {
    const ref = resolveName(name, this.#context.atespace);
    for (let round = 0; round < raceRounds; round++) {
      const actor = await this.tryOnce(ref, options);
      if (actor) return actor;
      await wait(backoff(round, 20, 3000), options.signal);
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'ACTOR_IN_TRANSITION',
      message: `The actor "${formatName(ref)}" is still being created or deleted. Try again later, or see "torpor status".`,
    });
  }

  /** In order of atespace and name. It wakes nothing. */
  async *list(options: ListOptions = {}): AsyncGenerator<ActorInfo> {
    const { atespace = this.#context.atespace, labels, states, template, signal, ...plain } = options;
    const filter = {
      ...plain,
      labelSelector: typeof labels === 'object' ? selectorOf(labels) : labels,
      states: states?.map((state) => ActorState[state] ?? ActorState.UNSPECIFIED),
      template: template === undefined ? undefined : resolveName(template, atespace),
    };
    for await (const actor of listAll(
      this.#context.api.fleets.searchActors,
      { atespace, filter },
      { signal },
    ))
      yield infoOf(actor);
  }

  /** Undefined while it is being created or deleted, or if the answer to creating it was lost. */
  private async tryOnce(ref: Ref, options: GetOrCreateOptions): Promise<ActorHandle | undefined> {
    const template = resolveName(options.template, ref.atespace);
    const existing = await this.find(ref, options);
    if (!existing) {
      return this.create(ref, options).catch((error: unknown) => {
        if (!wasLost(error) && !hasCode(error, 'ALREADY_EXISTS', 'ABORTED')) throw error;
        return undefined;
      });
    }
    if (existing.status?.state === ActorState.DELETING) return undefined;
    const [has, wanted] = [formatName(existing.actorTemplate), formatName(template)];
    if (has === wanted || options.anyTemplate) return new ActorHandle(this.#context, ref);
    throw new TorporError({
      code: 'ALREADY_EXISTS',
      reason: 'TEMPLATE_MISMATCH',
      message:
        `The actor "${formatName(ref)}" exists with the template "${has}", not "${wanted}". ` +
        'Take it as it is with "anyTemplate", move it to the new template, or delete it.',
    });
  }

  private async find(actor: Ref, { signal }: Cancellable): Promise<LabeledActor | undefined> {
    try {
      return answered((await this.#context.api.fleets.getLabeledActor({ actor }, { signal })).actor);
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return undefined;
      throw error;
    }
  }
}

/** A comma or a sign in a value would widen or change the search. */
function selectorOf(labels: Record<string, string>): string {
  const terms = Object.entries(labels).map(([key, value]) => {
    if (/^[\w./-]+$/.test(key) && /^[\w.-]*$/.test(value)) return `${key}=${value}`;
    throw invalidArgument(
      'INVALID_LABEL',
      `${JSON.stringify({ [key]: value })} is not a label. Use letters, digits, "-", "_" and ".".`,
    );
  });
  return terms.join(',');
}
