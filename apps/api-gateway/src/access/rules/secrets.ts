import { ConfigMapService, RegistryService, SecretService } from '#protocol';
import { type Need, need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

/** A create may replace values, unless it says that it is for a new name only. */
const needsToPut = (
  resource: 'secret' | 'configmap',
  onlyNew: boolean,
  target?: { atespace: string },
): Need[] => [need('create', resource, target), ...(onlyNew ? [] : [need('update', resource, target)])];

export const secretRules: ServiceRules = new Map([
  ...rulesFor(SecretService, {
    createSecret: ({ secret, onlyNew }) => needsToPut('secret', onlyNew, secret?.metadata),
    updateSecret: ({ secret }) => need('update', 'secret', secret?.metadata),
    getSecret: ({ secret }) => need('get', 'secret', secret),
    revealSecret: ({ secret }) => need('reveal', 'secret', secret),
    listSecrets: (request) => needWhereVisible('list', 'secret', request),
    listSecretVersions: ({ secret }) => need('get', 'secret', secret),
    rollBackSecret: ({ secret }) => need('update', 'secret', secret),
    deleteSecret: ({ secret }) => need('delete', 'secret', secret),
  }),
  ...rulesFor(ConfigMapService, {
    createConfigMap: ({ configMap, onlyNew }) => needsToPut('configmap', onlyNew, configMap?.metadata),
    updateConfigMap: ({ configMap }) => need('update', 'configmap', configMap?.metadata),
    getConfigMap: ({ configMap }) => need('get', 'configmap', configMap),
    listConfigMaps: (request) => needWhereVisible('list', 'configmap', request),
    listConfigMapVersions: ({ configMap }) => need('get', 'configmap', configMap),
    rollBackConfigMap: ({ configMap }) => need('update', 'configmap', configMap),
    deleteConfigMap: ({ configMap }) => need('delete', 'configmap', configMap),
  }),
  ...rulesFor(RegistryService, {
    createRegistry: ({ registry }) => need('create', 'registry', registry?.metadata),
    updateRegistry: ({ registry }) => need('update', 'registry', registry),
    getRegistry: ({ registry }) => need('get', 'registry', registry),
    listRegistries: (request) => needWhereVisible('list', 'registry', request),
    testRegistry: ({ registry }) => need('use', 'registry', registry),
    deleteRegistry: ({ registry }) => need('delete', 'registry', registry),
  }),
]);
