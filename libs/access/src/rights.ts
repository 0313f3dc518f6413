import { canBeScoped, type Permission, type Resource, resources, type Verb, verbs } from './permissions.js';

export const wildcard = '*';

/** A rule of a policy, as it applies to one user. With an empty atespace it holds everywhere. */
export type Grant = { resource: string; verbs: readonly string[]; atespace: string; atespaceUid: string };

/** Every atespace, or these. */
export type Scope = typeof wildcard | string[];

const gives = (grant: Grant, resource: Resource, verb: Verb): boolean =>
  (grant.resource === wildcard || grant.resource === resource) &&
  (grant.verbs.includes(wildcard) || grant.verbs.includes(verb)) &&
  (!grant.atespace || canBeScoped(resource, verb));

/** The grants that give a verb on a resource anywhere. */
export const grantsFor = (grants: readonly Grant[], resource: Resource, verb: Verb): Grant[] =>
  grants.filter((grant) => gives(grant, resource, verb));

/** Everything that a grant gives, with its wildcards spelt out. */
export const permissionsOf = (grant: Grant): Permission[] =>
  resources.flatMap((resource) =>
    verbs
      .filter((verb) => gives(grant, resource, verb))
      .map((verb) => ({ resource, verb, atespace: grant.atespace })),
  );

/** The grant as it may be shown: without the verbs that it names and, being for one atespace, cannot give. */
export function inEffect<Rule extends Grant>(grant: Rule): Rule {
  const given = new Set<string>(permissionsOf(grant).map(({ verb }) => verb));
  return given.size === verbs.length ? grant : { ...grant, verbs: [...given] };
}

/** Whether the grants give a permission in the incarnation of its atespace that has this uid. */
export const allows = (grants: readonly Grant[], wanted: Permission, atespaceUid?: string): boolean =>
  grants.some(
    (grant) =>
      (!grant.atespace || (grant.atespace === wanted.atespace && grant.atespaceUid === atespaceUid)) &&
      gives(grant, wanted.resource, wanted.verb),
  );

/** A permission that `wanted` gives and `held` does not, if there is one. */
export function firstExcess(held: readonly Grant[], wanted: readonly Grant[]): Permission | undefined {
  for (const grant of wanted) {
    const excess = permissionsOf(grant).find((permission) => !allows(held, permission, grant.atespaceUid));
    if (excess) return excess;
  }
  return undefined;
}

/** What is left of grants that are attached for one atespace. */
export const narrowedTo = <Rule extends Grant>(
  grants: readonly Rule[],
  atespace: string,
  atespaceUid: string,
): Rule[] =>
  grants
    .filter((grant) => !grant.atespace || grant.atespaceUid === atespaceUid)
    .map((grant) => ({ ...grant, atespace, atespaceUid }));
