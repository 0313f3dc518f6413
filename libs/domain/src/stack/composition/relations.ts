import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { compositionOf, connectionId, declaredIds, detailId, innerId, roleId, splitId } from './ids.js';

/** What a blueprint says of one resource, and what goes without saying. All are ids. */
export type Relations = {
  /** Ready before it is made. */
  waitsFor: string[];
  /** Ready before it is made or changed, since it cannot work without them. */
  needs: string[];
  /** The roles that it starts after. */
  follows: string[];
  protects: string[];
  retained: boolean;
};

export type Web = ReadonlyMap<string, Relations>;

/** Of each declared resource and connection detail. */
export function webOf(spec: pb.Stack): Web {
  const { relations, innerResources, details } = compositionOf(spec);
  const declared = declaredIds(spec);
  const web = new Map<string, Relations>(
    [...declared, ...details.map(({ id }) => id)].map((id) => [
      id,
      { waitsFor: [], needs: [], follows: [], protects: [], retained: false },
    ]),
  );
  for (const { id, waitsFor, waitsForDetails, protects, protectedBy, retained } of [
    ...relations,
    ...details,
  ]) {
    const own = web.get(id);
    if (!own) continue;
    own.waitsFor.push(...waitsFor, ...waitsForDetails.map(detailId));
    own.protects.push(...protects);
    own.retained ||= retained;
    for (const protector of protectedBy) web.get(protector)?.protects.push(id);
  }
  for (const { name, settings, startsAfter } of spec.roles) {
    const own = web.get(roleId(name));
    const mounted = (kind: string, mounts: pb.FileMount[] = []): string[] =>
      mounts
        .filter(({ optional, atespace }) => !optional && !atespace)
        .map((mount) => `${kind}/${mount.name}`);
    const used = [
      ...mounted('secret', settings?.secrets),
      ...mounted('configmap', settings?.configMaps),
      ...(settings?.volumes ?? []).map(({ volume }) => `volume/${volume}`),
    ];
    const keys = own?.waitsFor.filter((id) => splitId(id).kind === 'detail') ?? [];
    const known = used.filter((id) => web.has(id) || compositionOf(spec).observes.includes(id));
    own?.needs.push(...known.flatMap((id) => (id === connectionId && keys.length > 0 ? keys : id)));
    own?.follows.push(...startsAfter.map(roleId));
  }
  for (const { name, role } of spec.timers) web.get(`timer/${name}`)?.needs.push(roleId(role));
  for (const resource of innerResources) {
    const own = web.get(innerId(resource));
    own?.needs.push(roleId(resource.role), ...own.waitsFor.splice(0));
  }
  web.get(connectionId)?.needs.push(...details.map(({ id }) => id));
  return web;
}

export const awaitedBy = (relations: Relations | undefined): string[] =>
  relations ? [...new Set([...relations.waitsFor, ...relations.needs])] : [];

/** What it is said to protect, and what it uses. That is of weight only once both are leaving. */
export function guardedBy(web: Web, id: string): string[] {
  const own = web.get(id);
  if (!own) return [];
  const used = [...own.needs, ...own.follows].map((other) =>
    splitId(other).kind === 'detail' ? connectionId : other,
  );
  return [...new Set([...own.protects, ...used.filter((other) => other !== id && web.has(other))])];
}

/** How each declared resource is to go, once it leaves this spec. */
export function departuresOf(spec: pb.Stack): pb.ResourceRelations[] {
  const web = webOf(spec);
  return declaredIds(spec).map((id) =>
    create(pb.ResourceRelationsSchema, {
      id,
      protects: guardedBy(web, id),
      protectedBy: [...web].filter(([, { protects }]) => protects.includes(id)).map(([other]) => other),
      retained: web.get(id)?.retained,
    }),
  );
}

/** The length of the longest chain from an id. A cycle counts as its end. */
export function chainLengths(next: (id: string) => string[]): (id: string) => number {
  const lengths = new Map<string, number>();
  const lengthOf = (id: string): number => {
    const known = lengths.get(id);
    if (known !== undefined) return known;
    lengths.set(id, 0);
    const length = Math.max(-1, ...next(id).map(lengthOf)) + 1;
    lengths.set(id, length);
    return length;
  };
  return lengthOf;
}
