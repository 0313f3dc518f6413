import { equals } from '@bufbuild/protobuf';
import { allKinds, fold, identityOf, type Kind, present, type ResourceRecord } from '#domain';
import { messageOf } from '#errors';
import { type Commit, decodeCommit, type LogEntry } from './commit.js';
import { parseSubject } from './subjects.js';

export type Mismatch = { sequence: number; subject: string; problem: string };

/** Checks the log's messages, given in order, against the fold of their events. */
export class Verification {
  checked = 0;
  trusted = 0;

  /** As stored, which takes a fraction of the memory of the decoded state. */
  private readonly previous = new Map<string, LogEntry>();

  /**
   * A message at or below the horizon, or of an atespace that is being erased, may have lost those before it.
   * It is only checked to be readable.
   */
  check(entry: LogEntry, horizon = 0, erased?: ReadonlySet<string>): Mismatch | undefined {
    const { sequence, subject } = entry;
    const isTrusted = sequence <= horizon || Boolean(erased?.has(parseSubject(subject).ref.atespace));
    if (isTrusted) this.trusted++;
    else this.checked++;
    try {
      const kind = allKinds.find(({ name }) => name === parseSubject(subject).kind);
      if (!kind) throw new Error('Its kind is unknown. If a newer Torpor wrote it, run that version.');
      const commit = decodeCommit(kind, entry);
      const earlier = this.previous.get(subject);
      // The next message builds on the carried state, right or wrong, so one fault is reported once.
      if (commit.state) this.previous.set(subject, { ...entry, data: Uint8Array.from(entry.data) });
      else this.previous.delete(subject);
      const problem = isTrusted
        ? undefined
        : problemOf(kind, earlier && decodeCommit(kind, earlier).state, commit);
      return problem ? { sequence, subject, problem } : undefined;
    } catch (error) {
      return { sequence, subject, problem: messageOf(error) };
    }
  }
}

function problemOf(kind: Kind, before: ResourceRecord | undefined, commit: Commit): string | undefined {
  const { state: carried, events, time, uid } = commit;
  const folded = fold(kind, before, events, time);
  if (folded && !carried) return 'It carries no state, but its events leave the resource in being.';
  if (carried && !folded) return 'It carries a state, but its events end the resource.';
  if (identityOf(present(folded ?? before)).uid !== uid) return 'Its uid is not that of the resource.';
  const fields = folded && carried ? differingFields(kind, folded, carried) : [];
  return fields.length > 0
    ? `Its state differs from the fold of the events in: ${fields.join(', ')}.`
    : undefined;
}

function differingFields({ stateSchema }: Kind, one: ResourceRecord, other: ResourceRecord): string[] {
  if (equals(stateSchema, one, other)) return [];
  const withFieldOfOther = (name: string): ResourceRecord => ({
    ...one,
    [name]: other[name as keyof ResourceRecord],
  });
  return stateSchema.members
    .filter(({ localName }) => !equals(stateSchema, one, withFieldOfOther(localName)))
    .map(({ name }) => name);
}
