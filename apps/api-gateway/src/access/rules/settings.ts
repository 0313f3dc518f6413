import { needsOfContent, needsToInject } from '#authentication';
import { goldenAtespace, identityOf, refOf, templateKind } from '#domain';
import { SettingsService, type TemplateSettings } from '#protocol';
import { type Need, need, type RuleContext, rulesFor, type ServiceRules } from '../rule.js';
import { needsToOpen } from './opening.js';

/** Borrowers' actors inherit `public` too. The denial asks for "invoke" everywhere, so as not to name a borrower. */
async function needsToOpenBorrowers(
  settings: TemplateSettings | undefined,
  { access, resources, catalog }: RuleContext,
): Promise<Need[]> {
  const template = settings?.public && (await resources.find(templateKind, refOf(settings.metadata)));
  if (!template || template.settings?.public) return [];
  for (const atespace of await catalog.usersOfTemplate(identityOf(template).uid))
    if (atespace !== goldenAtespace && !(await access.may(need('invoke', 'actor', { atespace }))))
      return [need('invoke', 'actor')];
  return [];
}

export const settingsRules: ServiceRules = rulesFor(SettingsService, {
  applyTemplateSettings: async ({ settings }, context) => [
    need('update', 'template', settings?.metadata),
    // Or a tenant that is held to one template's rules could write its own into another.
    ...(settings?.egress?.rules.length ? [need('update', 'egress-policy', settings.metadata)] : []),
    ...needsToInject(settings?.egress?.rules, settings?.metadata),
    ...needsOfContent(settings),
    ...(await needsToOpenBorrowers(settings, context)),
  ],
  getTemplateSettings: ({ actorTemplate }) => need('get', 'template', actorTemplate),
  deleteTemplateSettings: ({ actorTemplate }) => need('update', 'template', actorTemplate),
  applyActorSettings: async ({ settings }, context) => [
    need('update', 'actor', settings?.metadata),
    ...(settings?.volumes.length ? [need('use', 'volume', settings.metadata)] : []),
    ...needsOfContent(settings),
    ...(await needsToOpen(refOf(settings?.metadata), { settings }, context)),
  ],
  getActorSettings: ({ actor }) => need('get', 'actor', actor),
  deleteActorSettings: async ({ actor }, context) => [
    need('update', 'actor', actor),
    ...(await needsToOpen(refOf(actor), { settings: undefined }, context)),
  ],
});
