import { Injectable } from '@nestjs/common';
import { anonymousPrincipal } from '#authentication';
import {
  actorKind,
  effectiveSettings,
  existing,
  formatRef,
  type Identity,
  identityOf,
  isVisible,
  type Ref,
  refOf,
  templateKind,
} from '#domain';
import { LogMirror, mirrorLagMs, type View } from '#event-store';
import { type ActorRecord, type Placement, type TemplateRecord } from '#protocol';
import { placementIfRunning } from '#waking';
import { type Bearer, Gate, type Pass } from './gate.js';
import { RouterConfig } from './router-config.js';
import type { Target } from './target.js';

export type Route = {
  actor: Identity;
  template: Ref;
  port: number;
  keepsWebsockets: boolean;
  /** Absent unless the actor is running. */
  placement: Placement | undefined;
  principal: string;
  /** Absent if the actor is open to all. */
  pass?: Pass;
};

type Finding = {
  actor: ActorRecord | undefined;
  template: TemplateRecord | undefined;
  /** Absent if the actor is open to all. */
  passing: Promise<Pass> | undefined;
};

/** Like requests share a finding for this long, which comes out of the time that its sources may lag. */
const sharedMs = 20;

/** Finds where a request is to go, if its caller may send it there. */
@Injectable()
export class Routes {
  private shared = { until: 0, findings: new Map<string, Finding>() };

  constructor(
    private readonly mirror: LogMirror,
    private readonly gate: Gate,
    private readonly config: RouterConfig,
  ) {}

  /** The route's actor may have moved or gone a moment ago. Nothing is refused but by the log itself. */
  async find(target: Target): Promise<Route> {
    const now = performance.now();
    if (now >= this.shared.until) this.shared = { until: now + sharedMs, findings: new Map() };
    const { findings } = this.shared;
    const key = `${formatRef(target.actor)} ${target.port} ${target.token ?? ''}`;
    const known = findings.get(key);
    if (known) return this.admit(target, known);

    // Beside the reads, so that it adds nothing to a wake. A public actor does not wait for it.
    const bearer =
      target.token && this.config.needsToken ? this.gate.authenticate(target, sharedMs) : undefined;
    bearer?.catch(() => {});
    const finding = await this.look(target, this.mirror.recent(mirrorLagMs - sharedMs), bearer);
    const isAdmitted = await (finding.passing?.then(Boolean, () => false) ?? true);
    if (!isAdmitted || !isVisible(finding.actor))
      return this.admit(target, await this.look(target, this.mirror.current(), bearer));
    findings.set(key, finding);
    return this.admit(target, finding);
  }

  /** For a request that has no actor to go to. Throws unless its caller may be told so. */
  async admitWithoutActor(target: Target, { isPublic }: { isPublic: boolean }): Promise<void> {
    if (!this.config.needsToken || isPublic) return this.gate.admitAnonymous(target);
    const passing = this.gate.passFor(target, this.gate.authenticate(target, 0), this.mirror.current());
    passing.catch(() => {});
    await this.gate.admit(target, passing);
  }

  /** Whether the name now belongs to another actor than the route's. The next `find` gives that one. */
  async isOutdated({ actor }: Route): Promise<boolean> {
    const successor = await this.mirror.current().find(actorKind, actor);
    this.shared.until = 0;
    return isVisible(successor) && successor.metadata?.uid !== actor.uid;
  }

  /** The actor comes first, so that no right to an earlier atespace of that name can reach it. */
  private async look(target: Target, view: View, bearer: Promise<Bearer> | undefined): Promise<Finding> {
    const { port } = target;
    const actor = await view.find(actorKind, target.actor);
    const template = actor && (await view.find(templateKind, refOf(actor.template?.metadata)));
    const settings = isVisible(actor) ? effectiveSettings(actor, template) : undefined;
    // Other ports often serve a debugger or an admin page, which `public` was not meant to open.
    const isPublic = settings?.public && (port === undefined || port === settings.port);
    if (!this.config.needsToken || isPublic) return { actor, template, passing: undefined };
    const passing = this.gate.passFor(target, bearer ?? this.gate.authenticate(target, 0), view);
    passing.catch(() => {});
    return { actor, template, passing };
  }

  private async admit(target: Target, { actor: found, template, passing }: Finding): Promise<Route> {
    // Before NOT_FOUND, so that a stranger cannot learn which actors exist.
    const pass = passing ? await this.gate.admit(target, passing) : this.gate.admitAnonymous(target);
    const actor = existing(actorKind, target.actor, found);
    const { port, keepsWebsockets } = effectiveSettings(actor, template);
    return {
      actor: identityOf(actor),
      template: refOf(actor.template?.metadata),
      port: target.port ?? port,
      keepsWebsockets,
      placement: placementIfRunning(actor),
      principal: pass?.authentication.principal ?? anonymousPrincipal,
      pass,
    };
  }
}
