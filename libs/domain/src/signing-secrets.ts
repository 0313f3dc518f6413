/** What signs its messages with a secret from the vault, and with the former one while a rotation overlaps. */
export type Signer = { valueId: string; formerValueId: string };

/** The present one first. */
export const secretIdsOf = ({ valueId, formerValueId }: Signer): string[] =>
  formerValueId ? [valueId, formerValueId] : [valueId];
