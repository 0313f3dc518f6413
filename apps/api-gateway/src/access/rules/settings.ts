import { type ActorSettings, SettingsService, type TemplateSettings } from '#protocol';
import { type Need, need, rulesFor, type ServiceRules } from '../rule.js';

/** To make an actor public is to grant "invoke" to everyone. */
const needsOfContent = (settings: TemplateSettings | ActorSettings | undefined): Need[] => [
  ...(settings?.public ? [need('invoke', 'actor', settings.metadata)] : []),
];

export const settingsRules: ServiceRules = rulesFor(SettingsService, {
  applyTemplateSettings: ({ settings }) => [
    need('update', 'template', settings?.metadata),
    ...needsOfContent(settings),
  ],
  getTemplateSettings: ({ actorTemplate }) => need('get', 'template', actorTemplate),
  deleteTemplateSettings: ({ actorTemplate }) => need('update', 'template', actorTemplate),
  applyActorSettings: ({ settings }) => [
    need('update', 'actor', settings?.metadata),
    ...needsOfContent(settings),
  ],
  getActorSettings: ({ actor }) => need('get', 'actor', actor),
  deleteActorSettings: ({ actor }) => need('update', 'actor', actor),
});
