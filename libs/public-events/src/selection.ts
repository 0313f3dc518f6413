import { allKinds, type Kind, type Ref } from '#domain';
import { TorporError } from '#errors';
import { type LogEntry, parseSubject, subjectsMatching } from '#event-store';
import type { LoggedEvent } from '#protocol';
import { eventsIn } from './logged-events.js';

/** An empty part matches all. */
export type Filter = Partial<Ref> & { kinds: string[]; types: string[] };

const typesOf = ({ eventSchemas }: Kind): string[] => eventSchemas.map(({ name }) => name);

/** The events that a subscriber wants. */
export class Selection {
  /** Those that were named, or else those of the types. */
  readonly kinds: string[];
  /** They match every message with such an event, and maybe others. */
  readonly subjects: string;
  private readonly types: string[];
  /** Then it also takes the kinds of a newer Torpor. */
  private readonly takesAnyKind: boolean;

  /** Refuses a kind or type that there is not, which would otherwise look like an empty history. */
  constructor({ kinds, types, atespace = '', name = '' }: Filter, choices: readonly Kind[] = allKinds) {
    checkAmong(
      'kind',
      kinds,
      choices.map((kind) => kind.name),
    );
    const named = choices.filter((kind) => kinds.length === 0 || kinds.includes(kind.name));
    checkAmong(`type of ${kinds.length === 1 ? `${kinds[0]} ` : ''}event`, types, named.flatMap(typesOf));
    this.types = types;
    this.takesAnyKind = kinds.length === 0;
    const byTypes = kinds.length === 0 && types.length > 0;
    this.kinds = byTypes ? kindsNamedBy({ kinds, types }) : named.map((kind) => kind.name);
    this.subjects = subjectsMatching({
      kind: this.kinds.length === 1 ? this.kinds.join() : '',
      atespace,
      name,
    });
  }

  hasKindOf({ subject }: LogEntry): boolean {
    return this.kinds.includes(parseSubject(subject).kind);
  }

  has(kind: string, type: string): boolean {
    return (
      (this.takesAnyKind || this.kinds.includes(kind)) &&
      (this.types.length === 0 || this.types.includes(type))
    );
  }

  /** For a message of its subjects. */
  eventsIn(entry: LogEntry): LoggedEvent[] {
    if (!this.takesAnyKind && !this.hasKindOf(entry)) return [];
    return eventsIn(entry).filter(({ kind, type }) => this.has(kind, type));
  }
}

/** The kinds that a filter asks for by name, or by one of their types. */
export const kindsNamedBy = ({ kinds, types }: Filter): string[] =>
  allKinds
    .filter((kind) => kinds.includes(kind.name) || typesOf(kind).some((type) => types.includes(type)))
    .map(({ name }) => name);

function checkAmong(noun: string, given: string[], choices: string[]): void {
  const unknown = given.find((word) => !choices.includes(word));
  if (unknown !== undefined) throw notOneOf(noun, unknown, choices);
}

export const notOneOf = (noun: string, given: string, choices: string[]): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'UNKNOWN_NAME',
    message: `${JSON.stringify(given)} is not a ${noun}. Choose from: ${choices.join(', ')}.`,
  });
