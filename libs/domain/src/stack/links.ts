import type { Message } from '@bufbuild/protobuf';
import type { ActorRecord, StackLink } from '#protocol';
import type { ResourceRecord } from '../kind.js';

/** Of a kind that a stack can own. */
export type Ownable = ResourceRecord & { stack?: StackLink };

/** The events that reserve a resource, so that the stack owns it from the start. */
export const ownedBy = <Event extends Message>(stack: StackLink | undefined, events: Event[]): Event[] =>
  events.map((event) => (stack && event.$typeName.endsWith('Reserved') ? { ...event, stack } : event));

/** A commit that deletes a resource has no state, so its event names the stack. */
export const stackOfCommit = ({
  state,
  events,
}: {
  state?: Ownable;
  events: Message[];
}): StackLink | undefined => state?.stack ?? (events as Ownable[]).find(({ stack }) => stack)?.stack;

const memberChanges = new Set(
  [
    ...[
      'Created',
      'DeleteStarted',
      'Crashed',
      'Reverted',
      'Rewound',
      'RestartRequested',
      'Released',
      'TemplateChanged',
    ],
    ...['LabelsChanged', 'SettingsApplied', 'SettingsRemoved', 'EgressPolicySet', 'EgressPolicyRemoved'],
  ].map((name) => `torpor.v1.Actor${name}`),
);

/** A wake or a suspend does not, since a sleeper is as good a member as any. */
export const concernsStack = ({ state, events }: { state?: ActorRecord; events: Message[] }): boolean =>
  state?.stack !== undefined && events.some(({ $typeName }) => memberChanges.has($typeName));
