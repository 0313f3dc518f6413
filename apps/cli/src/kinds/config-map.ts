import { type ConfigMap, ConfigMapSchema, CreateConfigMapRequestSchema } from '#protocol';
import { listConfigMaps } from '#sdk';
import { addValueSetCommands, type ValueSetCalls, valueSetColumns } from '../values/commands.js';
import type { Writable } from './kind.js';

const calls: ValueSetCalls = {
  async put({ configMaps }, metadata, binaryData, onlyNew) {
    const reply = await configMaps.createConfigMap({ configMap: { metadata, binaryData }, onlyNew });
    return { ...reply, stored: reply.configMap };
  },
  versions: ({ configMaps }, configMap) => configMaps.listConfigMapVersions({ configMap }),
  async rollBack({ configMaps }, configMap, version) {
    const reply = await configMaps.rollBackConfigMap({ configMap, version });
    return { ...reply, stored: reply.configMap };
  },
};

export const configMap: Writable<ConfigMap> = {
  schema: ConfigMapSchema,
  noun: 'configmap',
  aliases: ['configmaps'],
  summary: 'keys with values that are not secret, in versions',
  scoped: true,
  columns: valueSetColumns,
  get: async ({ configMaps }, configMap) => (await configMaps.getConfigMap({ configMap })).configMap,
  delete: async ({ configMaps }, configMap) => (await configMaps.deleteConfigMap({ configMap })).configMap,
  list: { key: 'configMaps', items: (client, { atespace }) => listConfigMaps(client, { atespace }) },
  manifest: {
    request: CreateConfigMapRequestSchema,
    create: async ({ configMaps }, configMap) =>
      (await configMaps.createConfigMap({ configMap, onlyNew: true })).configMap,
    async update({ configMaps }, configMap) {
      const reply = await configMaps.updateConfigMap({ configMap });
      return reply.changed ? reply.configMap : undefined;
    },
  },
  commands: (on) => addValueSetCommands(configMap, calls, on),
};
