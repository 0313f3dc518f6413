import { ActorHandle } from './actors/actor-handle.js';
import { Actors } from './actors/actors.js';
import { type ConnectOptions, connect, type TorporClient } from './connect.js';
import { type Context, type Name, resolveName } from './context.js';
import { Ingress, type IngressOptions } from './ingress.js';
import { resolveTarget } from './target.js';
import { type WatchEvent, type WatchOptions, watch } from './watch.js';

export type TorporOptions = ConnectOptions &
  IngressOptions & {
    /** For the names that have none. */
    atespace?: string;
  };

const withoutRetries = { attempts: 1, reconnectMs: 0 };

/** A client. It connects at its first call, and keeps no process alive between calls. */
export class Torpor {
  /** Every method of the API, on the same connection and with the same retries. */
  readonly api: TorporClient;
  readonly actors: Actors;
  // Truly private, like that of the handles, so that logging one prints no token.
  readonly #context: Context;

  constructor({ retry = true, ...options }: TorporOptions = {}) {
    const retries = retry === true ? {} : retry || withoutRetries;
    this.api = connect({ ...options, retry: retries });
    this.#context = {
      api: this.api,
      ingress: new Ingress(resolveTarget(options), options),
      atespace: options.atespace,
      attempts: retries.attempts,
      reconnectMs: retries.reconnectMs ?? 300_000,
    };
    this.actors = new Actors(this.#context);
  }

  /** A handle on whichever actor has this name. It makes no call. */
  actor(name: Name): ActorHandle {
    return new ActorHandle(this.#context, resolveName(name, this.#context.atespace));
  }

  /** Each change as it happens, with no gap and no repeat, also through a restart of the server. */
  watch(options: WatchOptions = {}): AsyncGenerator<WatchEvent> {
    return watch(this.#context, options);
  }

  /** Ends the calls under way, and refuses later ones. */
  close(): void {
    this.api.close();
  }
}
