import type { SnapshotOrigin } from '#snapshots';

// A saved state on this disk is a directory with the same trees as a snapshot.

export const checkpointTree = 'checkpoint';
export const volumesTree = 'volumes';
export const volumeTree = (name: string): string => `${volumesTree}/${name}`;

/** What a sandbox was made of, and so what a restore of it needs. */
export type Provenance = Pick<SnapshotOrigin, 'ociSpecs' | 'images' | 'runsc' | 'relay'>;

export type LocalState = { directory: string; provenance: Provenance };
