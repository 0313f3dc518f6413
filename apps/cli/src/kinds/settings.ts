import {
  type ActorSettings,
  ActorSettingsSchema,
  ApplyActorSettingsRequestSchema,
  ApplyTemplateSettingsRequestSchema,
  type TemplateSettings,
  TemplateSettingsSchema,
} from '#protocol';
import type { TorporClient } from '#sdk';
import type { Kind, Writable } from './kind.js';

const columns: Kind<TemplateSettings | ActorSettings>['columns'] = {
  'FREEZE-AFTER': ({ idle }) => idle?.freezeAfter,
  'SUSPEND-AFTER': ({ idle }) => idle?.suspendAfter,
  'MAX-AWAKE': ({ maxAwake }) => maxAwake,
  PORT: ({ port }) => port,
  PUBLIC: (settings) => settings.public?.toString(),
  RECOVER: ({ recover }) => recover,
  START: ({ start }) => start,
};

const ifChanged = <Settings>(reply: { settings?: Settings; changed: boolean }): Settings | undefined =>
  reply.changed ? reply.settings : undefined;

const applyToTemplate = async (
  client: TorporClient,
  settings: TemplateSettings,
): Promise<TemplateSettings | undefined> =>
  ifChanged(await client.settings.applyTemplateSettings({ settings }));

const applyToActor = async (
  client: TorporClient,
  settings: ActorSettings,
): Promise<ActorSettings | undefined> => ifChanged(await client.settings.applyActorSettings({ settings }));

export const templateSettings: Writable<TemplateSettings> = {
  schema: TemplateSettingsSchema,
  noun: 'template-settings',
  aliases: [],
  summary: 'idle times, port and access for the actors of a template',
  scoped: true,
  columns,
  get: async ({ settings }, actorTemplate) =>
    (await settings.getTemplateSettings({ actorTemplate })).settings,
  delete: async ({ settings }, actorTemplate) =>
    (await settings.deleteTemplateSettings({ actorTemplate })).settings,
  manifest: { request: ApplyTemplateSettingsRequestSchema, create: applyToTemplate, update: applyToTemplate },
};

export const actorSettings: Writable<ActorSettings> = {
  schema: ActorSettingsSchema,
  noun: 'actor-settings',
  aliases: [],
  summary: "one actor's exceptions to its template's settings",
  scoped: true,
  columns,
  get: async ({ settings }, actor) => (await settings.getActorSettings({ actor })).settings,
  delete: async ({ settings }, actor) => (await settings.deleteActorSettings({ actor })).settings,
  manifest: { request: ApplyActorSettingsRequestSchema, create: applyToActor, update: applyToActor },
};
