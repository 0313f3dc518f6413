import type { Ref } from '#domain';
import { TorporError } from '#errors';

export const streamName = 'TORPOR_EVENTS';

const root = 'torpor.events';
const globalToken = '_';

export const allSubjects = `${root}.>`;

export const subjectsOfKind = (kind: { name: string }): string => `${root}.${kind.name}.>`;

export const subjectOf = (kind: { name: string }, { atespace, name }: Ref): string =>
  `${root}.${kind.name}.${atespace ? token(atespace) : globalToken}.${token(name)}`;

/** The subjects of the resources that match. An empty part matches all. */
export function subjectsMatching({ kind, atespace, name }: Ref & { kind: string }): string {
  return [root, ...[kind, atespace, name].map((part) => (part ? token(part) : '*'))].join('.');
}

export function parseSubject(subject: string): { kind: string; ref: Ref } {
  const [kind = '', atespace = '', name = ''] = subject.slice(root.length + 1).split('.');
  return { kind, ref: { atespace: atespace === globalToken ? '' : atespace, name } };
}

/** Names are validated long before this. It is checked again, since a wildcard here would read others' data. */
function token(name: string): string {
  if (/^[a-z0-9-]+$/.test(name)) return name;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_NAME',
    message: `${JSON.stringify(name)} is not a name: use lower-case letters, digits and hyphens.`,
  });
}
