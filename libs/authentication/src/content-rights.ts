import type { Permission } from '#access';
import { mountingsIn, secretKind } from '#domain';
import { injectsSecrets } from '#egress';
import type { ActorSettings, EgressRule, TemplateSettings } from '#protocol';

// The rights that follow from what a resource says, whether a caller or a stack writes it.

/** To make an actor public is to grant "invoke" to everyone. */
export function needsOfContent(settings: TemplateSettings | ActorSettings | undefined): Permission[] {
  const own = settings?.metadata?.atespace;
  const mounting = mountingsIn(settings).flatMap(({ kind, source: { atespace } }): Permission[] => {
    // Also within one atespace, since whoever mounts a secret can read it.
    if (kind === secretKind) return [{ verb: 'use', resource: 'secret', atespace }];
    return atespace === own ? [] : [{ verb: 'use', resource: 'configmap', atespace }];
  });
  return settings?.public ? [{ verb: 'invoke', resource: 'actor', atespace: own }, ...mounting] : mounting;
}

/** Whoever says where a secret is sent can send it to a server of their own. */
export const needsToInject = (
  rules: EgressRule[] | undefined,
  owner: { atespace: string } | undefined,
): Permission[] =>
  injectsSecrets(rules ?? []) ? [{ verb: 'use', resource: 'secret', atespace: owner?.atespace }] : [];
