import { actorKind, type Ref, stackKind } from '#domain';
import { TorporError } from '#errors';
import { commitJsonOf, type LogEntry, parseSubject, subjectsMatching } from '#event-store';
import type { LoggedEvent } from '#protocol';
import { Selection } from './selection.js';

/** The events of a stack and of its members, in the log's order. It is to be given the messages in that order. */
export class StackHistory {
  readonly subjects: string;
  private readonly selection: Selection;
  /** The message that deletes an actor no longer says whose it was. */
  private readonly members = new Set<string>();

  constructor(private readonly stack: Ref & { kind: string; types: string[] }) {
    const { kind, atespace, name, types } = stack;
    if (kind !== stackKind.name || !atespace || !name) {
      const message = 'with_members: needs the kind "stack", an atespace and a name';
      throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_REQUEST', message });
    }
    this.selection = new Selection({ kinds: [stackKind.name, actorKind.name], types });
    this.subjects = subjectsMatching({ kind: '', atespace, name: '' });
  }

  eventsIn(entry: LogEntry): LoggedEvent[] {
    const { kind, ref } = parseSubject(entry.subject);
    const isOwn =
      kind === stackKind.name
        ? ref.name === this.stack.name
        : kind === actorKind.name && ref.name.startsWith(`${this.stack.name}-`) && this.isOfMember(entry);
    return isOwn ? this.selection.eventsIn(entry) : [];
  }

  private isOfMember(entry: LogEntry): boolean {
    const { uid = '', state } = commitJsonOf(entry);
    if (!state) return this.members.delete(uid);
    if ((state as { stack?: { name?: string } }).stack?.name === this.stack.name) this.members.add(uid);
    return this.members.has(uid);
  }
}
