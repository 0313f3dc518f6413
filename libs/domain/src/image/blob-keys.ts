/** Where a store keeps blobs. The log refers to them by key, so this never changes. */
export const blobsRoot = 'blobs/';

/** Held while blobs are being written, since the store's partial objects do not say whose they are. */
export const partialBlobsHold = `${blobsRoot}partial`;

/** The hold on a blob, given its digest or a reference that ends in that. */
export const blobHold = (pinned: string): string => `${blobsRoot}sha256/${pinned.slice(-64)}`;

export function digestOfBlobKey(key: string): string | undefined {
  const hex = /^blobs\/sha256\/([0-9a-f]{64})$/.exec(key)?.[1];
  return hex && `sha256:${hex}`;
}
