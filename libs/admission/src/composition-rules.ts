import {
  awaitedBy,
  compositionOf,
  connectionId,
  connectionName,
  cycleThrough,
  declaredIds,
  guardedBy,
  innerId,
  isTooDeep,
  nestingRule,
  observableKinds,
  ownedName,
  present,
  reservedTypes,
  secretsIn,
  splitId,
  webOf,
} from '#domain';
import type * as pb from '#protocol';
import { shortNamePattern } from '#text';
import { isValueKey, valueKeyRule } from './value-rules.js';
import type { Violation } from './violations.js';

const twice = 'is there twice';

/** What a blueprint renders is checked in full once it has been asked. */
export function* badUseOfBlueprint({
  blueprint,
  parameters,
  composition,
  roles,
}: pb.Stack): Generator<Violation> {
  if (isTooDeep(parameters)) yield { path: 'parameters', cause: nestingRule };
  for (const [index, { spec }] of composition?.innerResources.entries() ?? [])
    if (isTooDeep(spec)) yield { path: `composition.inner_resources[${index}].spec`, cause: nestingRule };
  if (blueprint) return;
  if (roles.length === 0) yield { path: 'roles', cause: 'value is required, unless it names a blueprint' };
  if (parameters) yield { path: 'parameters', cause: 'are for a blueprint, and it names none' };
  if (composition) yield { path: 'composition', cause: "is a blueprint's to set" };
}

export function* badDetails(details: pb.ConnectionDetail[]): Generator<Violation> {
  for (const [index, { key }] of details.entries()) {
    const path = `details[${index}].key`;
    if (!isValueKey(key)) yield { path, cause: valueKeyRule };
    if (details.findIndex((other) => other.key === key) < index) yield { path, cause: twice };
  }
}

function* badNames(spec: pb.Stack): Generator<Violation> {
  const { observes, innerResources, startHooks } = compositionOf(spec);
  const declared = declaredIds(spec);
  const stack = present(spec.metadata).name;
  const hasRole = (role: string): boolean => spec.roles.some(({ name }) => name === role);
  for (const [index, id] of observes.entries()) {
    const path = `composition.observes[${index}]`;
    const { kind, name } = splitId(id);
    const isOwn = declared
      .map(splitId)
      .some((own) => own.kind === kind && [own.name, ownedName(stack, 0, own.name)].includes(name));
    if (!observableKinds.some((each) => each === kind) || !shortNamePattern.test(name))
      yield { path, cause: `must be KIND/NAME, of a ${observableKinds.join(', ')}` };
    else if (isOwn || id === `stack/${stack}` || id === connectionId)
      yield { path, cause: "is the stack's own" };
  }
  for (const [index, resource] of innerResources.entries()) {
    const path = `composition.inner_resources[${index}]`;
    if (reservedTypes.includes(resource.type))
      yield { path: `${path}.type`, cause: "is one of Torpor's kinds" };
    if (innerResources.findIndex((other) => innerId(other) === innerId(resource)) < index)
      yield { path: `${path}.name`, cause: twice };
    if (!hasRole(resource.role)) yield { path: `${path}.role`, cause: 'is not a role of this stack' };
  }
  for (const [index, role] of startHooks.entries())
    if (!hasRole(role))
      yield { path: `composition.start_hooks[${index}]`, cause: 'is not a role of this stack' };
}

function* badReferences(spec: pb.Stack, details: pb.ConnectionDetail[]): Generator<Violation> {
  const { relations, observes } = compositionOf(spec);
  const declared = declaredIds(spec);
  const known = [...declared, ...observes];
  function* among(path: string, given: string[], allowed: string[], cause: string): Generator<Violation> {
    for (const [index, id] of given.entries())
      if (!allowed.includes(id)) yield { path: `${path}[${index}]`, cause };
  }
  const [undeclared, unknown] = [
    'is not declared by this stack',
    'is neither declared nor observed by this stack',
  ];
  for (const [index, { id, waitsFor, waitsForDetails, protects, protectedBy }] of relations.entries()) {
    const path = `composition.relations[${index}]`;
    if (!declared.includes(id)) yield { path: `${path}.id`, cause: undeclared };
    if (id === connectionId && waitsFor.length + waitsForDetails.length > 0)
      yield { path: `${path}.waits_for`, cause: 'belongs to each connection detail' };
    yield* among(`${path}.waits_for`, waitsFor, known, unknown);
    yield* among(
      `${path}.waits_for_details`,
      waitsForDetails,
      details.map(({ key }) => key),
      'is not a connection detail',
    );
    yield* among(`${path}.protects`, protects, declared, undeclared);
    yield* among(`${path}.protected_by`, protectedBy, declared, undeclared);
  }
  for (const [index, { waitsFor, value }] of details.entries()) {
    yield* among(`details[${index}].waits_for`, waitsFor, known, unknown);
    for (const { name, key } of secretsIn(present(value))) {
      const own = spec.secrets.find((each) => each.name === name && name !== connectionName);
      if (!own?.generate.includes(key) && !observes.includes(`secret/${name}`))
        yield {
          path: `details[${index}].value`,
          cause: 'names a key of no secret that this stack generates or observes',
        };
    }
  }
}

function* badCycles(spec: pb.Stack): Generator<Violation> {
  const web = webOf(spec);
  const { startHooks } = compositionOf(spec);
  const isHooked = (id: string): boolean => startHooks.includes(splitId(id).name);
  const orders = {
    waits: (id: string) => [...awaitedBy(web.get(id)), ...(isHooked(id) ? (web.get(id)?.follows ?? []) : [])],
    'protections and uses': (id: string) => guardedBy(web, id),
  };
  for (const [what, next] of Object.entries(orders)) {
    const cycle = [...web.keys()].reduce<string[] | undefined>(
      (found, id) => found ?? cycleThrough(id, next),
      undefined,
    );
    if (cycle)
      yield { path: 'composition', cause: `its ${what} make a cycle: ${cycle.slice(0, 8).join(' -> ')}` };
  }
}

export function* badComposition(spec: pb.Stack, details: pb.ConnectionDetail[]): Generator<Violation> {
  const violations = [...badNames(spec), ...badReferences(spec, details)];
  yield* violations.length > 0 ? violations : badCycles(spec);
}
