import { create, toJsonString } from '@bufbuild/protobuf';
import { type ReflectMessage, reflect } from '@bufbuild/protobuf/reflect';
import {
  cycleThrough,
  largestSpec,
  present,
  roleLabel,
  sizeOfRole,
  stackLabel,
  timerOfMember,
  wantedBy,
} from '#domain';
import * as pb from '#protocol';
import { badAutoscaling } from './autoscale-rules.js';
import { badUseOfBlueprint } from './composition-rules.js';
import { declaredViolations } from './declared-rules.js';
import { badTimer } from './timer-rules.js';
import { badValues, isValueKey, valueKeyRule } from './value-rules.js';
import { joinPath, type Violation } from './violations.js';

const mostMembers = 500;
const mostResources = 2000;
const mostKiB = 64;
const longestName = 63;

/** For what is checked as the resource that it will become. */
const standIn = create(pb.ResourceMetadataSchema, { atespace: 'a', name: 'a' });

const under = (parent: string, violations: Iterable<Violation>): Violation[] =>
  [...violations].map(({ path, cause }) => ({ path: joinPath(parent, path), cause }));

const declaredUnder = (parent: string, message: ReflectMessage): Violation[] =>
  under(parent, declaredViolations(message));

export function* badStack(stack: pb.Stack): Generator<Violation> {
  const violations = [
    ...badUseOfBlueprint(stack),
    ...badNames(stack),
    ...badRoles(stack),
    ...badGroups(stack),
    ...badAutoscaling(stack),
    ...badBelongings(stack),
  ];
  yield* violations;
  const kiB = Math.ceil(Buffer.byteLength(toJsonString(pb.StackSchema, stack)) / 1024);
  if (kiB > mostKiB)
    yield { path: '', cause: `is ${kiB} KiB as JSON, and a stack is at most ${mostKiB} KiB` };
  else if (violations.length === 0) yield* badExtent(largestSpec(stack));
}

function* badNames({
  metadata,
  roles,
  scalingGroups,
  secrets,
  configMaps,
  volumes,
  timers,
  dependsOn,
}: pb.Stack): Generator<Violation> {
  const lists = { roles, scaling_groups: scalingGroups, secrets, config_maps: configMaps, volumes, timers };
  for (const [field, items] of Object.entries(lists)) {
    for (const [index, { name }] of items.entries()) {
      const path = `${field}[${index}].name`;
      if (items.findIndex((other) => other.name === name) < index) yield { path, cause: 'is there twice' };
      if (/^r\d+(-|$)/.test(name))
        yield { path, cause: 'must not begin with "r" and a number, which stand for a replica of the stack' };
      if (items === scalingGroups && roles.some((role) => role.name === name))
        yield { path, cause: 'is also the name of a role' };
    }
  }
  const own = dependsOn.indexOf(metadata?.name ?? '');
  if (own >= 0) yield { path: `depends_on[${own}]`, cause: 'is the stack itself' };
}

function* unknownRole({ roles }: pb.Stack, path: string, name: string): Generator<Violation> {
  if (name && !roles.some((role) => role.name === name)) yield { path, cause: 'is not a role of this stack' };
}

function* badRoles(stack: pb.Stack): Generator<Violation> {
  const earlierOf = (name: string): string[] =>
    stack.roles.find((role) => role.name === name)?.startsAfter ?? [];
  const chosen = new Set<string>();
  const largest = largestSpec(stack);
  for (const [index, role] of stack.roles.entries()) {
    const path = `roles[${index}]`;
    for (const [position, name] of role.startsAfter.entries())
      yield* unknownRole(stack, `${path}.starts_after[${position}]`, name);
    const cycle = cycleThrough(role.name, earlierOf)?.map((name) => name.slice(0, longestName));
    if (cycle)
      yield { path: `${path}.starts_after`, cause: `makes a cycle: ${cycle.slice(0, 6).join(' -> ')}` };
    if (role.minAvailable && role.minAvailable > present(role.replicas))
      yield { path: `${path}.min_available`, cause: 'must not be above replicas' };
    for (const key of [stackLabel, roleLabel])
      if (key in role.labels) yield { path: `${path}.labels["${key}"]`, cause: "is the stack's to set" };
    if (!role.settings) continue;
    if (role.settings.metadata) yield { path: `${path}.settings.metadata`, cause: 'must be left out' };
    yield* declaredUnder(
      `${path}.settings`,
      reflect(pb.ActorSettingsSchema, { ...role.settings, metadata: standIn }),
    );
    for (const [position, { volume }] of role.settings.volumes.entries()) {
      const isOwn = stack.volumes.some(({ name }) => name === volume);
      if (
        chosen.has(volume) ||
        sizeOfRole(largest, present(largest.roles[index])) * (isOwn ? 1 : present(stack.replicas)) > 1
      ) {
        yield {
          path: `${path}.settings.volumes[${position}]`,
          cause:
            'would go to several members, and a volume has one actor. Without it, each gets one of its own',
        };
      }
      chosen.add(volume);
    }
  }
}

function* badGroups(stack: pb.Stack): Generator<Violation> {
  const grouped = new Set<string>();
  for (const [index, { roles }] of stack.scalingGroups.entries()) {
    for (const [position, name] of roles.entries()) {
      const path = `scaling_groups[${index}].roles[${position}]`;
      yield* unknownRole(stack, path, name);
      if (grouped.has(name)) yield { path, cause: 'is in an earlier group' };
      grouped.add(name);
    }
  }
}

function* badBelongings(stack: pb.Stack): Generator<Violation> {
  for (const [index, { generate }] of stack.secrets.entries())
    if (!generate.every(isValueKey)) yield { path: `secrets[${index}].generate`, cause: valueKeyRule };
  for (const [index, { data }] of stack.configMaps.entries())
    yield* under(`config_maps[${index}]`, badValues(create(pb.ConfigMapSchema, { data })));
  for (const [index, declared] of stack.timers.entries()) {
    const path = `timers[${index}]`;
    const timer = { ...timerOfMember(declared, standIn.name), metadata: standIn };
    yield* unknownRole(stack, `${path}.role`, declared.role);
    yield* declaredUnder(path, reflect(pb.TimerSchema, timer));
    if (timer.cron) yield* under(path, badTimer(timer));
  }
}

function* badExtent(spec: pb.Stack): Generator<Violation> {
  const counts = [spec, ...spec.roles, ...spec.scalingGroups].map(({ replicas }) => present(replicas));
  // A declared rule has said so.
  if (counts.some((count) => count < 0 || count > mostMembers)) return;
  const members = present(spec.replicas) * spec.roles.reduce((sum, role) => sum + sizeOfRole(spec, role), 0);
  if (members > mostMembers) {
    yield { path: 'roles', cause: `make ${members} members, and a stack has at most ${mostMembers}` };
    return;
  }
  const all = [...wantedBy({ stack: spec.metadata ?? standIn, spec, templateUids: {} }).values()].flat();
  if (all.length > mostResources)
    yield { path: '', cause: `would own ${all.length} resources, and may own ${mostResources}` };
  const tooLong = new Map(
    all.filter(({ name }) => name.length > longestName).map(({ path, name }) => [path, name]),
  );
  for (const [path, { length }] of tooLong) {
    const cause = `makes a name of ${length} characters with that of the stack, and ${longestName} are allowed`;
    yield { path: `${path}.name`, cause };
  }
}
