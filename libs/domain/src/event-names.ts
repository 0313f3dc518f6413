import type { Message } from '@bufbuild/protobuf';

const packagePrefix = 'torpor.v1.';

/** As in `ActorSuspended`. */
export type EventName<Event extends Message> =
  Event['$typeName'] extends `${typeof packagePrefix}${infer Name}` ? Name : never;

export const nameOfEvent = ({ $typeName }: Message): string => $typeName.slice(packagePrefix.length);

/** Whether any of the events has one of the names. A name that their kind lacks does not compile. */
export const hasEvent = <Event extends Message>(
  events: readonly Event[],
  ...names: EventName<Event>[]
): boolean => events.some((event) => (names as string[]).includes(nameOfEvent(event)));
