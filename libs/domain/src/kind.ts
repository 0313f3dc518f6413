import { create, type DescMessage, type Message } from '@bufbuild/protobuf';
import type { GenMessage } from '@bufbuild/protobuf/codegenv2';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { type ResourceMetadata, ResourceMetadataSchema } from '#protocol';

/** The name of a resource. A global one has an empty atespace. */
export type Ref = { atespace: string; name: string };

/** One incarnation of a name. */
export type Identity = Ref & { uid: string };

export type ResourceRecord = Message & {
  metadata?: ResourceMetadata;
  /** Holds its name, but cannot be seen until its parents have been checked. */
  pending?: boolean;
};

/** All that the event store needs to know of one kind of resource. */
export interface Kind<State extends ResourceRecord = ResourceRecord, Event extends Message = Message> {
  /** A token of its subjects, and the noun in messages about it. */
  name: string;
  /**
   * Whose its resources are. An atespace's are purged with it, and keep it from being deleted; their service
   * calls `Purges.join`. The event store refuses to put the installation's into an atespace.
   */
  owner: 'atespace' | 'installation';
  /** They do not keep their atespace from being deleted, but go with it. */
  goesWithAtespace?: true;
  stateSchema: GenMessage<State>;
  eventSchemas: readonly DescMessage[];
  /** The state that the first event of a resource makes. */
  begin(event: Event): State;
  /** Undefined once the resource is gone. */
  evolve(state: State, event: Event, time: Timestamp): State | undefined;
  /** The keys, and prefixes of keys, that the store must keep for it. */
  holds?(state: State): string[];
  /** The values that the vault must keep for it. */
  valueIds?(state: State): string[];
  /** Whether a router that has missed the change would let in, or send elsewhere, what it should not. */
  reroutes?(before: State, after: State | undefined): boolean;
}

/** The state after one command's events. */
export function fold<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  before: State | undefined,
  events: readonly Event[],
  time: Timestamp,
): State | undefined {
  let after = before;
  for (const event of events) after = after ? kind.evolve(after, event, time) : kind.begin(event);
  if (!after) return undefined;
  // Reserving and confirming are one write to a caller, who sees version 1.
  const earlier = before?.pending ? undefined : before?.metadata;
  const metadata = create(ResourceMetadataSchema, {
    ...identityOf(after),
    version: (earlier?.version ?? 0n) + 1n,
    createTime: earlier?.createTime ?? time,
    updateTime: time,
  });
  return { ...after, metadata };
}

export function identityOf({ metadata }: { metadata?: ResourceMetadata }): Identity {
  const { atespace, name, uid } = present(metadata);
  return { atespace, name, uid };
}

export function refOf(named: Ref | undefined): Ref {
  const { atespace, name } = present(named);
  return { atespace, name };
}

export const formatRef = ({ atespace, name }: Ref): string => (atespace ? `${atespace}/${name}` : name);

/** For a field that protobuf makes optional, but that validation or an earlier event has made certain. */
export function present<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new Error('A required field is missing.');
  return value;
}

export function unexpectedEvent(event: Message): Error {
  return new Error(`${event.$typeName} cannot happen at this point of a history.`);
}

export const globalRef = (name: string): Ref => ({ atespace: '', name });
