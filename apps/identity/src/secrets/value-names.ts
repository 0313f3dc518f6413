import type { Identity } from '#domain';

// The vault's name for a resource's values is values.KIND.ATESPACE.NAME.UID.ID, with "_" for no atespace.

export const allValuesPrefix = 'values.';

export type Owner = { kind: { name: string }; identity: Identity };

export const prefixOf = ({ kind, identity: { atespace, name, uid } }: Owner): string =>
  `${allValuesPrefix}${kind.name}.${atespace || '_'}.${name}.${uid}.`;

export const globalPrefixOf = (kind: Owner['kind']): string => `${allValuesPrefix}${kind.name}._.`;

export function parseValueName(vaultName: string): Owner & { valueId: string } {
  const [, kind = '', atespace = '', name = '', uid = '', valueId = ''] = vaultName.split('.');
  return {
    kind: { name: kind },
    identity: { atespace: atespace === '_' ? '' : atespace, name, uid },
    valueId,
  };
}
