import { hasReason } from '#errors';
import {
  type ActorTemplate,
  type Container,
  cpuMillis,
  type Limits,
  type SystemInfoVolumeSource,
} from '#protocol';
import type { Violation } from './violations.js';

const maxCores = 1000;

const isInside = (inner: string, outer: string): boolean => inner.startsWith(`${outer}/`);

export function* undeclaredVolumes({ containers, volumes }: ActorTemplate): Generator<Violation> {
  const declared = new Set(volumes.map(({ name }) => name));
  for (const [container, { volumeMounts }] of containers.entries()) {
    for (const [mount, { name }] of volumeMounts.entries()) {
      if (name === '' || declared.has(name)) continue;
      yield {
        path: `containers[${container}].volume_mounts[${mount}].name`,
        cause: "must be the name of one of the template's volumes",
      };
    }
  }
}

export function* nestedMounts({ volumeMounts }: Container): Generator<Violation> {
  for (const [index, { mountPath }] of volumeMounts.entries()) {
    const outer = volumeMounts.findIndex((other) => other.mountPath && isInside(mountPath, other.mountPath));
    if (outer < 0) continue;
    yield {
      path: `volume_mounts[${index}].mount_path`,
      cause: `lies inside volume_mounts[${outer}], and mounts must not be nested`,
    };
  }
}

export function* clashingFiles({ dataSources }: SystemInfoVolumeSource): Generator<Violation> {
  const files = dataSources.flatMap(({ actorMetadata, trustBundle }, source) => [
    ...(actorMetadata?.items ?? []).map(({ path }, item) => ({
      field: `data_sources[${source}].actor_metadata.items[${item}].path`,
      path,
    })),
    ...(trustBundle ? [{ field: `data_sources[${source}].trust_bundle.path`, path: trustBundle.path }] : []),
  ]);
  for (const [index, { field, path }] of files.entries()) {
    const twin = files.slice(0, index).find((other) => other.path === path);
    if (twin) yield { path: field, cause: `must differ from ${twin.field}` };
    const outer = files.find((other) => other.path && isInside(path, other.path));
    if (outer) yield { path: field, cause: `lies inside ${outer.field}, which is a file` };
  }
}

export function* limitOutOfRange({ name, quantity }: Limits): Generator<Violation> {
  try {
    // Thousandths are rounded up, so they keep the sign of any quantity, memory too.
    const thousandths = cpuMillis(quantity);
    if (thousandths <= 0) yield { path: 'quantity', cause: 'must be above zero' };
    if (name === 'cpu' && thousandths >= maxCores * 1000) {
      yield { path: 'quantity', cause: `must be below ${maxCores} cores` };
    }
  } catch (error) {
    // The declared rule reports a malformed quantity.
    if (!hasReason(error, 'INVALID_QUANTITY')) throw error;
  }
}
