import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../callers/caller.js';
import { isGrpcCall } from '../callers/http2-caller.js';
import { RouterConfig } from '../router-config.js';
import type { Route } from '../routes.js';
import { Lane } from './lane.js';

@Injectable()
export class Lanes {
  /** One that is pushed out closes its connections by itself. */
  private readonly lanes = new LRUCache<string, Lane>({ max: 4096 });

  constructor(private readonly config: RouterConfig) {}

  /** Undefined for a request that needs a connection to itself. */
  of({ actor, port }: Route, caller: Caller): Lane | undefined {
    if (!this.config.reusesConnections || caller.takeOver || isGrpcCall(caller)) return undefined;
    const key = `${actor.uid} ${port}`;
    const known = this.lanes.get(key);
    if (known) return known;
    const lane = new Lane();
    this.lanes.set(key, lane);
    return lane;
  }
}
