import { Injectable } from '@nestjs/common';
import { Authenticator } from '#authentication';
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
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { ActorState, type Placement } from '#protocol';
import { RouterConfig } from './router-config.js';
import type { Target } from './target.js';

export type Route = {
  actor: Identity;
  template: Ref;
  port: number;
  /** Absent unless the actor is running. */
  placement: Placement | undefined;
  principal: string;
};

const anonymous = 'anonymous';

/** Finds where a request is to go, if its caller may send it there. */
@Injectable()
export class Routes {
  constructor(
    private readonly resources: Resources,
    private readonly authenticator: Authenticator,
    private readonly config: RouterConfig,
  ) {}

  async find({ actor: ref, token, port }: Target): Promise<Route> {
    const found = await this.resources.find(actorKind, ref);
    const template = found && (await this.resources.find(templateKind, refOf(found.template?.metadata)));
    const settings = isVisible(found) ? effectiveSettings(found, template) : undefined;
    // Other ports often serve a debugger or an admin page, which `public` was not meant to open.
    const isPublic = settings?.public && (port === undefined || port === settings.port);
    const isOpen = !this.config.needsToken || isPublic;
    // Before NOT_FOUND, so that a stranger cannot learn which actors exist.
    const principal = isOpen ? anonymous : await this.authenticate(token);
    const actor = existing(actorKind, ref, found);
    return {
      actor: identityOf(actor),
      template: refOf(actor.template?.metadata),
      port: port ?? effectiveSettings(actor, template).port,
      placement: actor.state === ActorState.RUNNING ? actor.placement : undefined,
      principal,
    };
  }

  private authenticate(token: string | undefined): Promise<string> {
    if (token) return this.authenticator.principalOf(token);
    throw new TorporError({
      code: 'UNAUTHENTICATED',
      reason: 'TOKEN_MISSING',
      message:
        'This request needs the header "torpor-token: TOKEN", unless the actor\'s settings make it public.',
    });
  }
}
