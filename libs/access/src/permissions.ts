import { TorporError } from '#errors';

export const verbs = [
  'get',
  'list',
  'watch',
  'create',
  'update',
  'delete',
  'invoke',
  'exec',
  'download',
  'upload',
  'use',
  'reveal',
  'logs',
  'purge',
] as const;

export type Verb = (typeof verbs)[number];

export const readingVerbs: readonly Verb[] = ['get', 'list', 'watch'];

const owned = verbs;
/** A tenant may see these, and only an operator may change them. */
const imposed = readingVerbs;
const global: readonly Verb[] = [];

/** Each resource, with the verbs that a grant for one atespace can give on it. */
const tenantVerbs = {
  actor: owned,
  'actor-identity': owned,
  'egress-policy': owned,
  operation: owned,
  stack: owned,
  template: owned,
  tag: owned,
  timer: owned,
  volume: owned,
  'volume-snapshot': owned,
  image: owned,
  secret: owned,
  configmap: owned,
  registry: owned,
  webhook: owned,
  atespace: imposed,
  audit: imposed,
  hold: imposed,
  quota: imposed,
  usage: imposed,
  blueprint: global,
  worker: global,
  user: global,
  token: global,
  policy: global,
  log: global,
  status: global,
  storage: global,
  'storage-class': global,
  'signing-key': global,
  'master-key': global,
} satisfies Record<string, readonly Verb[]>;

export type Resource = keyof typeof tenantVerbs;

export const resources = Object.keys(tenantVerbs) as Resource[];

export const isResource = (name: string): name is Resource => Object.hasOwn(tenantVerbs, name);

/** The events of a kind that is no resource of its own are the log's, which no tenant sees. */
export const resourceOfKind = (kind: string): Resource => (isResource(kind) ? kind : 'log');

export const canBeScoped = (resource: Resource, verb: Verb): boolean => tenantVerbs[resource].includes(verb);

/** Without an atespace, it is the right to do this everywhere, or to a global thing. */
export type Permission = { resource: Resource; verb: Verb; atespace?: string };

const describePermission = ({ resource, verb, atespace }: Permission): string =>
  `"${verb}" on ${resource}${atespace && canBeScoped(resource, verb) ? ` in the atespace "${atespace}"` : ''}`;

/** It is the same whether or not the thing that was asked for exists. */
export class Denial extends TorporError {
  constructor(
    readonly principal: string,
    readonly permission: Permission,
    purpose = '',
  ) {
    super({
      code: 'PERMISSION_DENIED',
      reason: 'PERMISSION_DENIED',
      message: `${principal} lacks ${describePermission(permission)}${purpose}. "torpor whoami" shows your rights; ask an administrator for more.`,
    });
  }
}

export class RightsLost extends TorporError {
  constructor(principal: string) {
    super({
      code: 'PERMISSION_DENIED',
      reason: 'RIGHTS_LOST',
      message: `${principal} has lost a right since this stream began. Call again to go on with those that remain.`,
    });
  }
}
