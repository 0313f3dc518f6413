import { allKinds, type Kind, type ResourceRecord } from '#domain';
import { type Commit, decodeCommit, type LogEntry, parseSubject, unreadable } from '#event-store';
import type { Line } from './format.js';

export type FinalState = { kind: Kind; state: ResourceRecord };

export const entryOf = ({ sequence, subject, text }: Line<'log'>): LogEntry => ({
  sequence,
  subject,
  data: Buffer.from(text),
});

export const lineOf = ({ sequence, subject, data }: LogEntry): Line<'log'> => ({
  sequence,
  subject,
  text: Buffer.from(data).toString(),
});

function decode(line: Line<'log'>): Commit & { kind: Kind } {
  const entry = entryOf(line);
  const { kind: name } = parseSubject(entry.subject);
  const kind = allKinds.find((known) => known.name === name);
  if (!kind) throw unreadable(entry, `its kind ${name} is unknown`);
  return { ...decodeCommit(kind, entry), kind };
}

/** Every resource as a copied log leaves it. It fails first if this release cannot read all of that log. */
export async function* finalStates(
  readLog: () => AsyncIterable<Line<'log'>>,
  onMessage: () => void,
): AsyncGenerator<FinalState> {
  const lastOfLiving = new Map<string, number>();
  for await (const line of readLog()) {
    if (decode(line).state) lastOfLiving.set(line.subject, line.sequence);
    else lastOfLiving.delete(line.subject);
    onMessage();
  }
  for await (const line of readLog()) {
    if (lastOfLiving.get(line.subject) !== line.sequence) continue;
    const { kind, state } = decode(line);
    if (state) yield { kind, state };
  }
}
