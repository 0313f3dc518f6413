import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  actorKind,
  actors,
  globalRef,
  holderOf,
  type Identity,
  identityOf,
  present,
  workerKind,
} from '#domain';
import { messageOf } from '#errors';
import { Bus, workerAddress } from '#messaging';
import { type ActorRecord, ActorState, AgentService, type InspectResponse } from '#protocol';
import type { Comparison, Difference, Inquiry } from './comparison.js';
import { LoggedStates } from './logged-states.js';

/** What one worker has of one actor. */
type Hosted = Pick<InspectResponse, 'sandboxes' | 'captures'>;

type Sighting = Hosted & { actor: Identity };

const nothing: Hosted = { sandboxes: [], captures: [] };
const inspectionsAtOnce = 16;
const revert = 'Revert it, to return to its last snapshot.';

/** In a transitional state, an actor's sandbox or capture may or may not be there yet. */
function lack(actor: ActorRecord | undefined, worker: string, hosted: Hosted): Difference | undefined {
  if (!actor || holderOf(actor) !== worker) return undefined;
  if (actor.state === ActorState.RUNNING && !hosted.sandboxes.some(({ epoch }) => epoch === actor.epoch)) {
    const difference = `It is RUNNING in epoch ${actor.epoch}, but the worker "${worker}" has no such sandbox.`;
    return { reason: 'SANDBOX_MISSING', difference, remedy: revert };
  }
  if (actor.state === ActorState.PAUSED && !hosted.captures.some(({ id }) => id === actor.capture?.id)) {
    const difference = `It is PAUSED, but the worker "${worker}" does not have its capture.`;
    return {
      reason: 'CAPTURE_MISSING',
      difference,
      remedy: `Start that worker with its disk, if it is away. Or: ${revert}`,
    };
  }
  return undefined;
}

function excess(actor: ActorRecord | undefined, worker: string, hosted: Hosted): Difference | undefined {
  const it = `It is ${actor ? ActorState[actor.state] : 'not in the log'}`;
  const remedy = `Restart the worker "${worker}".`;
  const isPlaced = (epoch: number): boolean =>
    actor?.placement?.epoch === epoch && holderOf(actor) === worker;
  const sandbox = hosted.sandboxes.find(({ epoch }) => !isPlaced(epoch));
  if (sandbox) {
    const difference = `${it}, yet the worker "${worker}" has a sandbox of it from epoch ${sandbox.epoch}.`;
    return { reason: 'SANDBOX_STRAY', difference, remedy };
  }
  const capture = hosted.captures.find(({ id }) => !actor || !actors.needsCapture(actor, id));
  if (!capture) return undefined;
  const difference = `${it}, yet the worker "${worker}" keeps its capture ${capture.id}.`;
  return { reason: 'CAPTURE_STRAY', difference, remedy };
}

const differenceOn = (
  actor: ActorRecord | undefined,
  worker: string,
  hosted: Hosted,
): Difference | undefined => lack(actor, worker, hosted) ?? excess(actor, worker, hosted);

/** RUNNING means a sandbox and PAUSED a capture, and no worker has either without its actor. */
@Injectable()
export class WorkersComparison implements Comparison {
  readonly part = 'workers';

  constructor(
    private readonly states: LoggedStates,
    private readonly bus: Bus,
  ) {}

  async run(inquiry: Inquiry): Promise<void> {
    const { sightings, silent } = await this.survey(inquiry);
    for await (const batch of this.states.all(actorKind, inquiry.signal)) {
      inquiry.count(batch.length);
      for (const actor of batch) {
        const identity = identityOf(actor);
        const seen = sightings.get(identity.uid) ?? new Map<string, Sighting>();
        sightings.delete(identity.uid);
        for (const worker of new Set([holderOf(actor), ...seen.keys()])) {
          if (worker && !silent.has(worker) && differenceOn(actor, worker, seen.get(worker) ?? nothing))
            await this.suspect(identity, worker, inquiry);
        }
      }
    }
    for (const seen of sightings.values())
      for (const [worker, { actor }] of seen) await this.suspect(actor, worker, inquiry);
  }

  /** What the workers have, by actor uid and worker, and which of them did not answer. */
  private async survey(
    inquiry: Inquiry,
  ): Promise<{ sightings: Map<string, Map<string, Sighting>>; silent: Set<string> }> {
    const sightings = new Map<string, Map<string, Sighting>>();
    const silent = new Set<string>();
    const sightingOf = (actor: Identity, worker: string): Sighting => {
      const seen = sightings.get(actor.uid) ?? new Map<string, Sighting>();
      const sighting = seen.get(worker) ?? { actor, sandboxes: [], captures: [] };
      sightings.set(actor.uid, seen.set(worker, sighting));
      return sighting;
    };
    const visit = async (worker: string): Promise<void> => {
      try {
        const { sandboxes, captures } = await this.inspect(worker);
        for (const sandbox of sandboxes) sightingOf(present(sandbox.actor), worker).sandboxes.push(sandbox);
        for (const capture of captures) sightingOf(present(capture.actor), worker).captures.push(capture);
      } catch (error) {
        silent.add(worker);
        inquiry.skip(messageOf(error));
      }
    };
    const limit = pLimit(inspectionsAtOnce);
    for await (const workers of this.states.all(workerKind, inquiry.signal))
      await Promise.all(workers.map((worker) => limit(() => visit(identityOf(worker).name))));
    return { sightings, silent };
  }

  private suspect(identity: Identity, worker: string, inquiry: Inquiry): Promise<void> {
    const { uid } = identity;
    return inquiry.suspect(
      this.states.suspect(actorKind, identity, `${uid} on ${worker}`, async (actor) =>
        differenceOn(
          actor?.metadata?.uid === uid ? actor : undefined,
          worker,
          await this.inspect(worker, uid),
        ),
      ),
    );
  }

  /** A worker without a lease has no agent to ask, and nothing that an actor could use. */
  private async inspect(worker: string, actorUid = ''): Promise<Hosted> {
    const hasLease = async (): Promise<boolean> =>
      (await this.states.one(workerKind, globalRef(worker)))?.lease !== undefined;
    if (!(await hasLease())) return nothing;
    try {
      return await this.bus.call(
        AgentService.method.inspect,
        { actorUid },
        { to: workerAddress(worker), patienceMs: 2000 },
      );
    } catch (cause) {
      if (!(await hasLease())) return nothing;
      throw new Error(`The worker "${worker}" did not answer: ${messageOf(cause)}`, { cause });
    }
  }
}
