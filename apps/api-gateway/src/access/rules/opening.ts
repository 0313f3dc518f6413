import { actorKind, effectiveSettings, type Ref, refOf, templateKind } from '#domain';
import type { ActorSettings } from '#protocol';
import { type Need, need, type RuleContext } from '../rule.js';

type Change = { settings: ActorSettings | undefined } | { template: Ref };

/** An actor also becomes public by inheriting that: when it drops its own setting, or moves to another template. */
export async function needsToOpen(
  ref: Ref,
  change: Change,
  { access, resources }: RuleContext,
): Promise<Need[]> {
  const invoke = need('invoke', 'actor', ref);
  const actor = (await access.may(invoke)) ? undefined : await resources.find(actorKind, ref);
  if (!actor) return [];
  const template = await resources.find(templateKind, refOf(actor.template?.metadata));
  if (effectiveSettings(actor, template).public) return [];
  const willBePublic =
    'settings' in change
      ? effectiveSettings({ ...actor, settings: change.settings }, template).public
      : (actor.settings?.public ?? (await resources.find(templateKind, change.template))?.settings?.public);
  return willBePublic ? [invoke] : [];
}
