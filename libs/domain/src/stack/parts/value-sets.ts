import type * as pb from '#protocol';
import { sameLabels } from '../../fleet/labels.js';
import { present } from '../../kind.js';
import { configMapKind, headOf, secretKind } from '../../value-set/value-set-kind.js';
import { ownedName } from '../layout.js';
import { differing, type Part } from './part.js';

const keysOf = (record: pb.ValueSetRecord): string[] => present(headOf(record).version).keys;

export const secretPart: Part<pb.StackSecret, pb.ValueSetRecord> = {
  kind: secretKind,
  wantedIn: ({ stack, spec, replica }) =>
    spec.secrets.map((body, index) => ({
      name: ownedName(stack.name, replica, body.name),
      path: `secrets[${index}]`,
      place: { replica },
      body,
    })),
  compare({ generate }, found) {
    const dropped = keysOf(found).filter((key) => !generate.includes(key));
    return {
      changes: differing({ keys: String(generate.toSorted()) !== String(keysOf(found)) }),
      loss: dropped.length > 0 ? `the values of ${dropped.length} of its keys` : '',
    };
  },
  lossOf: () => 'its values',
};

/** With its values that are text, which lie in the vault. */
export type ReadConfigMap = pb.ValueSetRecord & { data: Record<string, string> };

export const configMapPart: Part<pb.StackConfigMap, ReadConfigMap> = {
  kind: configMapKind,
  wantedIn: ({ stack, spec, replica }) =>
    spec.configMaps.map((body, index) => ({
      name: ownedName(stack.name, replica, body.name),
      path: `config_maps[${index}]`,
      place: { replica },
      body,
    })),
  compare: ({ data }, found) => ({
    changes: differing({
      data: !sameLabels(data, found.data) || keysOf(found).length !== Object.keys(data).length,
    }),
  }),
};
