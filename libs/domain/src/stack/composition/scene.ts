import { create, equals } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { ActorState, StackAction, StackPhase } from '#protocol';
import { identityOf, present, type ResourceRecord } from '../../kind.js';
import { headOf, numberOf } from '../../value-set/value-set-kind.js';
import { isDeleting } from '../deciders.js';
import { minimumOfRole, ownedName } from '../layout.js';
import type { Ownable } from '../links.js';
import { memberPart, type Part, type ReadConfigMap, timerPart } from '../parts/index.js';
import { type Desired, isOwnedBy, type Observed, type Plan, planStack, type Step } from '../plan.js';
import { isAvailable, type Seat, seatsOf } from '../roster.js';
import { presentSpec } from '../stack-kind.js';
import { compositionOf, connectionId, declaredIds, innerId, roleId, splitId } from './ids.js';
import { departuresOf, type Web, webOf } from './relations.js';
import { compositionStateOf, hasStarted } from './state.js';

/** By id, those that exist of the resources that a stack only observes. */
export type Outside = ReadonlyMap<string, ResourceRecord>;

const newest = (records: ResourceRecord[]): number =>
  Math.max(
    0,
    ...records.map(({ metadata }) => (metadata?.createTime ? timestampMs(metadata.createTime) : 0)),
  );

/** What others may know of a resource. */
export function observedResource(
  id: string,
  record: ResourceRecord | undefined,
  isSynced = true,
): pb.ObservedResource {
  const view = create(pb.ObservedResourceSchema, { id, ready: isSynced });
  const { kind } = splitId(id);
  if (kind === 'stack') {
    const { status } = record as pb.StackRecord;
    return { ...view, ready: status?.phase === StackPhase.READY, data: status?.blueprint?.outputs ?? {} };
  }
  if (kind !== 'secret' && kind !== 'configmap') return view;
  const { keys, version } = present(headOf(record as pb.ValueSetRecord).version);
  return { ...view, keys, version, data: (record as Partial<ReadConfigMap>).data ?? {} };
}

/** A stack as it is found, in its blueprint's terms. */
export class Scene {
  readonly spec: pb.Stack;
  readonly composition: pb.Composition;
  readonly state: pb.CompositionState;
  readonly web: Web;
  /** As if nothing were held back. */
  readonly plan: Plan;
  readonly seats: Seat[];
  /** Empty once it is being deleted. */
  readonly declared: ReadonlySet<string>;
  /** By id, of all that is not or no longer declared. */
  readonly departures: ReadonlyMap<string, pb.ResourceRelations>;
  /** By id, what the stack has of Torpor's kinds. A role has many. */
  readonly owned = new Map<string, Ownable[]>();
  readonly applied: ReadonlyMap<string, pb.StackResourceApplied>;
  private readonly unsynced: Set<string>;
  private readonly healthy: Set<pb.ActorRecord | undefined>;

  constructor(
    readonly stack: pb.StackRecord,
    readonly desired: Desired,
    readonly observed: Observed,
    readonly outside: Outside = new Map(),
  ) {
    this.spec = presentSpec(stack);
    this.composition = compositionOf(this.spec);
    this.state = compositionStateOf(stack);
    this.web = webOf(this.spec);
    this.plan = planStack(desired, observed);
    this.seats = seatsOf(desired, observed);
    this.declared = new Set(isDeleting(stack) ? [] : declaredIds(this.spec));
    const departures = [...this.state.departed, ...(isDeleting(stack) ? departuresOf(this.spec) : [])];
    this.departures = new Map(departures.map((each) => [each.id, each]));
    this.applied = new Map(this.state.applied.map((each) => [innerId(present(each.resource)), each]));
    for (const [part, found] of observed.found) {
      for (const [name, record] of found) {
        const id = this.idFor(part, name, record.stack);
        if (isOwnedBy(desired.stack, record)) this.owned.set(id, [...(this.owned.get(id) ?? []), record]);
      }
    }
    const toward = this.plan.steps.filter(({ action }) => action !== StackAction.DELETE);
    this.unsynced = new Set(toward.map((step) => this.idOf(step)));
    const well = this.seats.filter((seat) => isAvailable(seat) && hasStarted(stack, present(seat.actor)));
    this.healthy = new Set(well.map(({ actor }) => actor));
  }

  get isForced(): boolean {
    return this.state.forced && isDeleting(this.stack);
  }

  idOf({ part, name, wanted, found }: Step): string {
    return this.idFor(part, name, wanted?.place ?? found?.stack);
  }

  exists(id: string): boolean {
    return this.owned.has(id) || this.applied.has(id) || this.outside.has(id);
  }

  /** Nothing is ready unless it is known to be. */
  isReady(id: string): boolean {
    const { kind, name } = splitId(id);
    if (kind === 'detail') return this.keysOf(connectionId).includes(name);
    if (!this.declared.has(id))
      return this.outside.has(id) && observedResource(id, this.outside.get(id)).ready;
    const inner = this.composition.innerResources.find((each) => innerId(each) === id);
    if (inner) return this.isApplied(inner);
    if (this.unsynced.has(id)) return false;
    const role = kind === 'role' && this.spec.roles.find((each) => each.name === name);
    return role
      ? this.healthyOf(name).length >= minimumOfRole(this.spec, role)
      : kind === 'timer' || this.exists(id);
  }

  unreadyAmong(ids: string[]): string[] {
    return ids.filter((id) => !this.isReady(id));
  }

  membersOf(role: string): pb.ActorRecord[] {
    const all = (this.owned.get(roleId(role)) ?? []) as pb.ActorRecord[];
    return all.filter(({ state }) => state !== ActorState.DELETING);
  }

  healthyOf(role: string): pb.ActorRecord[] {
    return this.membersOf(role).filter((member) => this.healthy.has(member));
  }

  /** Also those that are yet to be deleted. */
  get members(): pb.ActorRecord[] {
    return [...this.owned.keys()]
      .map(splitId)
      .flatMap(({ kind, name }) => (kind === 'role' ? this.membersOf(name) : []))
      .sort((one, other) =>
        identityOf(one).name.localeCompare(identityOf(other).name, 'en', { numeric: true }),
      );
  }

  viewOf(member: pb.ActorRecord): pb.ObservedMember {
    const { role, index } = present(member.stack);
    const healthy = member.state !== ActorState.CRASHED && hasStarted(this.stack, member);
    return create(pb.ObservedMemberSchema, { name: identityOf(member).name, role, index, healthy });
  }

  recordOf(id: string): ResourceRecord | undefined {
    return this.outside.get(id) ?? this.owned.get(id)?.[0];
  }

  keysOf(secretId: string): string[] {
    const record = this.recordOf(secretId);
    return record ? observedResource(secretId, record).keys : [];
  }

  /** Of a secret that it has or observes. */
  fullNameOf(secret: string): string | undefined {
    const id = `secret/${secret}`;
    if (this.composition.observes.includes(id)) return secret;
    return this.owned.has(id) ? ownedName(this.desired.stack.name, 0, secret) : undefined;
  }

  /** Sums stand for the lists, which can be long: a count only grows, and a successor is newer. */
  basisOf(resource: pb.InnerResource): string {
    const members = this.membersOf(resource.role);
    const secrets = (this.web.get(innerId(resource))?.needs ?? [])
      .filter((id) => splitId(id).kind === 'secret')
      .flatMap((id) => (this.recordOf(id) as pb.ValueSetRecord | undefined) ?? []);
    const setbacks = members.reduce((sum, member) => sum + member.setbacks, 0);
    const versions = secrets.reduce((sum, secret) => sum + numberOf(headOf(secret)), 0n);
    return [members.length, newest(members), setbacks, newest(secrets), versions].join('/');
  }

  /** Whether its members have changed since it was applied, and its secrets have not. */
  isSetBack({ resource, basis }: pb.StackResourceApplied): boolean {
    const now = this.basisOf(present(resource));
    const secretsIn = (each: string): string => each.split('/').slice(-2).join();
    return now !== basis && secretsIn(now) === secretsIn(basis);
  }

  private isApplied(resource: pb.InnerResource): boolean {
    const applied = this.applied.get(innerId(resource));
    return (
      applied?.basis === this.basisOf(resource) &&
      equals(pb.InnerResourceSchema, present(applied.resource), resource)
    );
  }

  private idFor(part: Part, name: string, place: { role?: string } | undefined): string {
    if (part === memberPart) return roleId(place?.role ?? '');
    const own = name.slice(this.desired.stack.name.length + 1);
    return `${part.kind.name}/${part === timerPart ? own.replace(/-\d+$/, '') : own}`;
  }
}
