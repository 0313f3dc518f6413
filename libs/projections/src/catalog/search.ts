import { currentSnapshot, formatRef, parseSelector, type Requirement, refOf } from '#domain';
import { type ActorFilter, type ActorRecord, ActorState } from '#protocol';

/** A piece of SQL, and the values for its question marks. */
export type Condition = [sql: string, ...values: (string | number)[]];

export const searchColumnsOf = ({ template, state, labels }: ActorRecord): object => ({
  templateName: formatRef(refOf(template?.metadata)),
  state,
  labels: Object.entries(labels)
    .flatMap(([key, value]) => [key, `${key}=${value}`])
    .sort(),
});

export const savedMemoryOf = (actor: ActorRecord): number =>
  actor.state === ActorState.SUSPENDED ? Number(currentSnapshot(actor)?.memoryBytes ?? 0) : 0;

const marksFor = (values: unknown[]): string => values.map(() => '?').join(', ');

/** It sorts after every character of a name. */
const beyondNames = '~';

function conditionOfLabel({ key, values, negated }: Requirement): Condition {
  const terms = values?.map((value) => `${key}=${value}`) ?? [key];
  const hasOne = `labels && array[${marksFor(terms)}]::text[]`;
  // The index leaves out actors without labels, and Postgres must be told that the query does.
  return [negated ? `not (${hasOne})` : `labels <> '{}' and ${hasOne}`, ...terms];
}

/** Text that no name can hold matches nothing, and never reaches Postgres. */
export function conditionsOf(filter: ActorFilter | undefined): Condition[] {
  if (!filter) return [];
  const { labelSelector, namePrefix, nameContains, states, template, worker } = filter;
  const conditions = parseSelector(labelSelector).map(conditionOfLabel);
  if (/[^a-z0-9-]/.test(namePrefix + nameContains)) return [['1 = 0']];
  if (namePrefix) conditions.push(['name >= ? and name < ?', namePrefix, namePrefix + beyondNames]);
  if (nameContains) conditions.push(['strpos(name, ?) > 0', nameContains]);
  if (states.length > 0) conditions.push([`state in (${marksFor(states)})`, ...states]);
  if (template) conditions.push(['template_name = ?', formatRef(template)]);
  // The column also names the worker that holds a sleeper's outbound calls.
  if (worker) conditions.push(['holder = ? and state <> ?', worker, ActorState.SUSPENDED]);
  return conditions;
}
