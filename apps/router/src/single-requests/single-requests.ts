import { Injectable } from '@nestjs/common';
import { actorKind, effectiveSettings, identityOf, type Ref, refOf, templateKind } from '#domain';
import { Resources } from '#event-store';
import { currentPrincipal } from '#messaging';
import type { TunnelStream } from '#tunnel';
import { Connector, placementIfRunning, Wait } from '#waking';
import { discreet } from '../refusal.js';

/** For the requests that come whole from another service. They wait for their actors as those of ingress do. */
@Injectable()
export class SingleRequests {
  constructor(
    private readonly resources: Resources,
    private readonly connector: Connector,
  ) {}

  /** Port 0 is the one in the actor's settings. */
  async connect(
    ref: Ref,
    port: number,
    stop = new AbortController(),
  ): Promise<{ stream: TunnelStream; woke: boolean }> {
    try {
      const actor = await this.resources.get(actorKind, ref);
      const template = await this.resources.find(templateKind, refOf(actor.template?.metadata));
      const destination = {
        actor: identityOf(actor),
        port: port || effectiveSettings(actor, template).port,
        placement: placementIfRunning(actor),
        principal: currentPrincipal(),
      };
      const wait = new Wait(destination.actor, stop);
      return { stream: await this.connector.connect(destination, wait), woke: wait.resume !== 'none' };
    } catch (error) {
      throw discreet(error);
    }
  }
}
