import { Injectable } from '@nestjs/common';
import { anonymousPrincipal } from '#authentication';
import {
  actorKind,
  effectiveSettings,
  existing,
  type Identity,
  identityOf,
  isVisible,
  type Ref,
  refOf,
  templateKind,
} from '#domain';
import { Resources } from '#event-store';
import { ActorState, type Placement } from '#protocol';
import { Gate, type Pass } from './gate.js';
import { RouterConfig } from './router-config.js';
import type { Target } from './target.js';

export type Route = {
  actor: Identity;
  template: Ref;
  port: number;
  /** Absent unless the actor is running. */
  placement: Placement | undefined;
  principal: string;
  /** Absent if the actor is open to all. */
  pass?: Pass;
};

/** Finds where a request is to go, if its caller may send it there. */
@Injectable()
export class Routes {
  constructor(
    private readonly resources: Resources,
    private readonly gate: Gate,
    private readonly config: RouterConfig,
  ) {}

  async find(target: Target): Promise<Route> {
    const { actor: ref, token, port } = target;
    // Beside the reads, so that it adds nothing to a wake. A public actor does not wait for it.
    const passing = token && this.config.needsToken ? this.gate.passFor(target) : undefined;
    passing?.catch(() => {});
    const found = await this.resources.find(actorKind, ref);
    const template = found && (await this.resources.find(templateKind, refOf(found.template?.metadata)));
    const settings = isVisible(found) ? effectiveSettings(found, template) : undefined;
    // Other ports often serve a debugger or an admin page, which `public` was not meant to open.
    const isPublic = settings?.public && (port === undefined || port === settings.port);
    const isOpen = !this.config.needsToken || isPublic;
    // Before NOT_FOUND, so that a stranger cannot learn which actors exist.
    const pass = isOpen ? this.gate.admitAnonymous(target) : await this.gate.admit(target, passing);
    const actor = existing(actorKind, ref, found);
    return {
      actor: identityOf(actor),
      template: refOf(actor.template?.metadata),
      port: port ?? effectiveSettings(actor, template).port,
      placement: actor.state === ActorState.RUNNING ? actor.placement : undefined,
      principal: pass?.authentication.principal ?? anonymousPrincipal,
      pass,
    };
  }
}
