import { injectsSecrets } from '#egress';
import type { EgressRule } from '#protocol';
import { type Need, need } from '../rule.js';

/** Whoever says where a secret is sent can send it to a server of their own. */
export const needsToInject = (
  rules: EgressRule[] | undefined,
  owner: { atespace: string } | undefined,
): Need[] => (injectsSecrets(rules ?? []) ? [need('use', 'secret', owner)] : []);
