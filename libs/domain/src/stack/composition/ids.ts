import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';

// A blueprint names each resource by an id, KIND/NAME.

/** The stack's own name for the secret that has its connection details. */
export const connectionName = 'connection';
export const connectionId = `secret/${connectionName}`;

export const observableKinds = ['secret', 'configmap', 'volume', 'stack'] as const;

/** No inner resource may have one as its type. */
export const reservedTypes: readonly string[] = [...observableKinds, 'role', 'timer', 'detail'];

export function splitId(id: string): { kind: string; name: string } {
  const [kind = '', ...rest] = id.split('/');
  return { kind, name: rest.join('/') };
}

export const roleId = (name: string): string => `role/${name}`;

export const detailId = (key: string): string => `detail/${key}`;

export const innerId = ({ type, name }: pb.InnerResource): string => `${type}/${name}`;

export const compositionOf = ({ composition }: pb.Stack): pb.Composition =>
  composition ?? create(pb.CompositionSchema);

/** Without those that it only observes. */
export function declaredIds(spec: pb.Stack): string[] {
  const { roles, secrets, configMaps, volumes, timers } = spec;
  const lists = { secret: secrets, configmap: configMaps, volume: volumes, role: roles, timer: timers };
  return [
    ...Object.entries(lists).flatMap(([kind, items]) => items.map(({ name }) => `${kind}/${name}`)),
    ...compositionOf(spec).innerResources.map(innerId),
  ];
}
