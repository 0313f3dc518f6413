/** Where a store keeps snapshots. The log refers to their objects by key, so this never changes. */
export const snapshotsRoot = 'snapshots/';

export const snapshotPrefix = (id: string): string => `${snapshotsRoot}${id}/`;

/** The snapshot that wrote an object, if a snapshot did. */
export const snapshotIdOf = (key: string): string | undefined =>
  key.startsWith(snapshotsRoot) ? key.split('/')[1] : undefined;
