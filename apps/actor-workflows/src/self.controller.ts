import { create } from '@bufbuild/protobuf';
import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { admit, InvalidRequest } from '#admission';
import { Audit } from '#audit';
import { actorPrincipal } from '#authentication';
import {
  goldenBuildRefusal,
  type Identity,
  identityOf,
  isGoldenActor,
  isVisible,
  notFound,
  parseDuration,
  present,
  refOf,
  timerKind,
  timers,
  timerView,
} from '#domain';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { Bus, Handles, type Reply, withCallContext } from '#messaging';
import { TimerIndex } from '#projections';
import * as pb from '#protocol';
import { namesSeconds } from '#schedules';
import { TimerDefinitions } from './timers/timer-definitions.js';

const self = pb.SelfService.method;

type Placed = { actor?: Identity; epoch: number };

const longestAfterMs = 3650 * 86_400_000;

const invalid = (path: string, cause: string): InvalidRequest => new InvalidRequest([{ path, cause }]);

function timeAfter({ after, timer }: pb.SetOwnTimerRequest): Timestamp {
  if (timer?.at || timer?.cron) throw invalid('after', 'cannot stand beside "at" or "cron"');
  const waitMs = /^(\d{1,12}(\.\d{1,20})?(ms|[smhd])){1,5}$/.test(after) ? parseDuration(after) : undefined;
  if (waitMs !== undefined && waitMs <= longestAfterMs)
    return timestampFromMs(Math.round(Date.now() + waitMs));
  throw invalid('after', 'must be a time with its unit, such as 90s, 1h30m or 7d, of at most 3650d');
}

function ownView(record: pb.TimerRecord): pb.Timer {
  const timer = timerView(record);
  return { ...timer, metadata: { ...present(timer.metadata), name: timers.ownNameOf(record) } };
}

/** What actors ask through their local endpoints. No gateway has seen it, and their workers are not trusted. */
@Controller()
export class SelfController {
  constructor(
    private readonly resources: Resources,
    private readonly definitions: TimerDefinitions,
    private readonly index: TimerIndex,
    private readonly bus: Bus,
    private readonly audit: Audit,
  ) {}

  @Handles(self.setOwnTimer)
  setTimer(request: pb.SetOwnTimerRequest): Promise<Reply<typeof self.setOwnTimer>> {
    return this.asActor(request, async (actor) => {
      const wanted = request.timer ?? create(pb.TimerSchema);
      wanted.metadata = create(pb.ResourceMetadataSchema, timers.ownTimerRef(actor, request.name));
      wanted.actor = actor.name;
      if (request.after) wanted.at = timeAfter(request);
      const schema = pb.ApplyTimerRequestSchema;
      const admitted = present(admit(schema, create(schema, { timer: wanted })).timer);
      if (namesSeconds(admitted.cron))
        throw invalid('timer.cron', 'must have five fields, since an actor cannot name seconds');
      const { timer, created } = await this.definitions.apply(admitted, actor.uid);
      return { timer: ownView(timer), created };
    });
  }

  @Handles(self.getOwnTimer)
  getTimer(request: pb.GetOwnTimerRequest): Promise<Reply<typeof self.getOwnTimer>> {
    return this.asActor(request, async (actor) => ({ timer: ownView(await this.own(actor, request.name)) }));
  }

  @Handles(self.listOwnTimers)
  listTimers(request: pb.ListOwnTimersRequest): Promise<Reply<typeof self.listOwnTimers>> {
    return this.asActor(request, async ({ uid }) => ({
      timers: (await this.index.ofActors([uid])).filter(isVisible).filter(timers.isOwnTimer).map(ownView),
    }));
  }

  @Handles(self.deleteOwnTimer)
  deleteTimer(request: pb.DeleteOwnTimerRequest): Promise<Reply<typeof self.deleteOwnTimer>> {
    return this.asActor(request, async (actor) => ({
      timer: ownView(await this.definitions.delete(identityOf(await this.own(actor, request.name)))),
    }));
  }

  @Handles(self.mintOwnJwt)
  mintJwt(request: pb.MintOwnJwtRequest): Promise<Reply<typeof self.mintOwnJwt>> {
    return this.asActor(request, async (actor) => {
      const method = pb.Control.method.mintActorJWT;
      const { audience, expirationSeconds } = request.claims ?? {};
      const claims = { audience, expirationSeconds, actor: refOf(actor), actorUid: actor.uid };
      const minted = await this.bus.call(method, admit(method.input, create(method.input, claims)));
      await this.audit.record({
        action: 'mint',
        resource: 'actor-identity',
        resourceRef: actor.name,
        atespace: actor.atespace,
        outcome: 'success',
      });
      return { minted };
    });
  }

  private async own(actor: Identity, name: string): Promise<pb.TimerRecord> {
    const timer = await this.resources.find(timerKind, timers.ownTimerRef(actor, name));
    if (isVisible(timer) && timer.actorUid === actor.uid) return timer;
    throw notFound(timerKind, { atespace: '', name });
  }

  private async asActor<Result>(placed: Placed, act: (actor: Identity) => Promise<Result>): Promise<Result> {
    const record = await requirePlacedOnCaller(this.resources, placed);
    if (isGoldenActor(record)) throw goldenBuildRefusal();
    const actor = identityOf(record);
    return withCallContext({ principal: actorPrincipal(actor) }, () => act(actor));
  }
}
