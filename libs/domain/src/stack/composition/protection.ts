import type { Scene } from './scene.js';

/** Those that exist, of what must go before a resource that has left. */
export function protectorsOf(scene: Scene, id: string): string[] {
  if (scene.declared.has(id) || isRetained(scene, id)) return [];
  const leaving = [...scene.departures.values()].filter(({ protects }) => protects.includes(id));
  const all = new Set([...(scene.departures.get(id)?.protectedBy ?? []), ...leaving.map((each) => each.id)]);
  return [...all].filter(
    (protector) => scene.exists(protector) && (!scene.isForced || outlasts(scene, protector)),
  );
}

export const isRetained = (scene: Scene, id: string): boolean => scene.departures.get(id)?.retained === true;

/** A retained inner resource is forgotten, and so protects nothing. */
const outlasts = (scene: Scene, id: string): boolean =>
  scene.declared.has(id) || (isRetained(scene, id) && !scene.applied.has(id));

/** Why a resource that has left is not going to be deleted, if so. */
export function reasonToStay(scene: Scene, id: string): string | undefined {
  if (isRetained(scene, id)) return 'retained';
  const chain = new Set(protectorsOf(scene, id));
  for (const protector of chain) {
    if (outlasts(scene, protector)) return `protected by ${protector}`;
    for (const next of protectorsOf(scene, protector)) chain.add(next);
  }
  return undefined;
}
