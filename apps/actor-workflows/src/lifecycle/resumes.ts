import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { pause, SingleFlight } from '#concurrency';
import {
  actorKind,
  actors,
  answersComeTo,
  atespaceKind,
  effectiveSettings,
  globalRef,
  identityOf,
  isGoldenActor,
  present,
  recordedError,
  refusalByLastWorker,
  templateSettingsFor,
} from '#domain';
import { hasCode, hasReason } from '#errors';
import { Resources } from '#event-store';
import { Background, Bus } from '#messaging';
import {
  type ActorRecord,
  ActorState,
  type AtespaceRecord,
  type Placement,
  type PlaceResponse,
  SchedulerService,
  type TemplateRecord,
  WakeCause,
} from '#protocol';
import { GoldenPins } from '../golden/golden-pins.js';
import { WakeQuotas } from '../quotas/wake-quotas.js';
import { Bindings, explainPin } from '../volumes/bindings.js';
import { IdlePolicies } from './idle-policies.js';
import { Obstacles } from './obstacles.js';
import { placeRequestOf } from './place-request.js';

type Wake = { template?: TemplateRecord; payer?: AtespaceRecord; cause: WakeCause; unfitWorkers: string[] };

/** All that comes before the intent to resume: holds, the recovery of a crashed actor, and finding room. */
@Injectable()
export class Resumes {
  private readonly placements = new SingleFlight<Placement | undefined>();

  constructor(
    private readonly resources: Resources,
    private readonly policies: IdlePolicies,
    private readonly goldenPins: GoldenPins,
    private readonly obstacles: Obstacles,
    private readonly quotas: WakeQuotas,
    private readonly bindings: Bindings,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  /** Gives the actor as it then is, which may be in an operation that must end first. */
  async begin(known: ActorRecord, cause: WakeCause, unfitWorkers: string[]): Promise<ActorRecord> {
    const isAsleep = actors.isAsleep(known);
    const [template, payer] = await Promise.all([
      this.policies.templateOf(known),
      isAsleep ? this.quotas.payerOf(known) : undefined,
    ]);
    if (isAsleep) actors.checkNotHeld('resume', known, isGoldenActor(known) ? undefined : payer);
    const recovers = cause === WakeCause.REQUEST && effectiveSettings(known, template).recoversByItself;
    if (recovers && known.state === ActorState.CRASHED) return this.recover(known);

    const placement = isAsleep
      ? await this.findRoom(known, { template, payer, cause, unfitWorkers })
      : undefined;
    const command = { operationId: randomUUID(), cause, placement };
    const { after } = await this.resources.change(actorKind, identityOf(known), (current) =>
      actors.resume(current, { ...command, templateSettings: templateSettingsFor(current, template) }),
    );
    if (cause === WakeCause.COMMAND && after?.state === ActorState.RUNNING)
      await this.policies.push(after, { thaw: true });
    return present(after);
  }

  async checkNotHeld(verb: actors.Verb, actor: ActorRecord): Promise<void> {
    const atespace = await this.resources.find(atespaceKind, globalRef(identityOf(actor).atespace));
    actors.checkNotHeld(verb, actor, atespace);
  }

  private async recover(crashed: ActorRecord): Promise<ActorRecord> {
    await pause(actors.recoveryWaitMs(crashed, Date.now()), this.background.signal);
    await this.checkNotHeld('resume', crashed);
    const { after } = await this.resources.change(actorKind, identityOf(crashed), (current) =>
      // A later crash has a wait of its own.
      current.epoch === crashed.epoch ? actors.recover(current, { operationId: randomUUID() }) : [],
    );
    return present(after);
  }

  private async findRoom(
    actor: ActorRecord,
    { template, payer, cause, unfitWorkers }: Wake,
  ): Promise<Placement | undefined> {
    const { running, whenFull } = this.quotas.allowanceOf(actor, cause, payer);
    const request = placeRequestOf(actor, running, unfitWorkers);
    const place = (worker = request.requirements.worker): Promise<PlaceResponse> =>
      this.bus.call(
        SchedulerService.method.place,
        { ...request, requirements: { ...request.requirements, worker } },
        { repeatable: true },
      );
    const holder = answersComeTo(actor);
    const search = async (): Promise<Placement | undefined> => {
      await this.goldenPins.ensure(actor, template);
      const pin = await this.bindings.prepare(actor);
      if (pin) request.requirements.worker = pin.worker;
      const { placement } = await place(pin?.worker ?? holder)
        // Elsewhere it loses the answers that it waits for, which is better than not to wake.
        .catch((error: unknown) =>
          holder && !actor.capture && hasCode(error, 'RESOURCE_EXHAUSTED') ? place() : Promise.reject(error),
        )
        .catch((error: unknown) => {
          if (whenFull && hasReason(error, 'QUOTA_RUNNING_ACTORS')) throw whenFull;
          // The last worker that refused it has said more exactly what is wrong.
          const wasRefused = unfitWorkers.length + request.requirements.unfitCpus.length > 0;
          const refusal = wasRefused && hasReason(error, 'NO_SUITABLE_WORKER') && refusalByLastWorker(actor);
          throw refusal ? recordedError(refusal) : explainPin(actor, pin, error);
        });
      return placement;
    };
    const placement = await this.placements.run(`${request.actor.uid}/${request.epoch}`, () =>
      this.obstacles.during(actor, 'A wake is waiting for room on a worker.', search()),
    );
    // Its atespace may have been held during the wait. The decider sees to a hold on the actor itself.
    await this.checkNotHeld('resume', actor);
    return placement;
  }
}
