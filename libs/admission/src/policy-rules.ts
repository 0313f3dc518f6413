import { isResource, permissionsOf, resources, verbs, wildcard } from '#access';
import type { PolicyRule } from '#protocol';
import type { Violation } from './violations.js';

const oneOf = (choices: readonly string[]): string => `must be "*" or one of ${choices.join(', ')}`;

/** An unknown word gives nothing today, so anyone could grant it; a later release might give it a meaning. */
export function* pointlessRule(rule: PolicyRule): Generator<Violation> {
  const unknownVerb = rule.verbs.findIndex((verb) => ![wildcard, ...verbs].includes(verb));
  const givesNothing = (verb: string): boolean =>
    permissionsOf({ ...rule, verbs: [verb], atespaceUid: '' }).length === 0;
  if (rule.resource !== wildcard && !isResource(rule.resource))
    yield { path: 'resource', cause: oneOf(resources) };
  else if (unknownVerb >= 0) yield { path: `verbs[${unknownVerb}]`, cause: oneOf(verbs) };
  else if (rule.verbs.some(givesNothing))
    yield {
      path: 'atespace',
      cause: `must be empty: "${rule.verbs.find(givesNothing)}" on ${rule.resource} cannot be given for one atespace`,
    };
}
