import { TorporError } from '#errors';
import type { ActorRecord, ActorSettings, FileMount, TemplateRecord, TemplateSettings } from '#protocol';
import { isPinned, templateSettingsFor } from '../actor/settings.js';
import { identityOf, present, type Ref } from '../kind.js';
import { isGoldenActor } from '../template/golden.js';
import { configMapKind, secretKind, type ValueSetKind } from './value-set-kind.js';

/** `path` is that of its directory, such as secrets/db. */
export type Mounting = { kind: ValueSetKind; source: Ref; path: string; mount: FileMount };

/** A start that fails for this reason leaves the actor asleep. */
export const cannotMountReason = 'CANNOT_MOUNT';

export const cannotMount = (message: string): TorporError =>
  new TorporError({ code: 'FAILED_PRECONDITION', reason: cannotMountReason, message });

export function mountingsIn(settings: TemplateSettings | ActorSettings | undefined): Mounting[] {
  if (!settings) return [];
  const { atespace } = present(settings.metadata);
  const under =
    (kind: ValueSetKind, parent: string) =>
    (mount: FileMount): Mounting => ({
      kind,
      mount,
      source: { atespace: mount.atespace || atespace, name: mount.name },
      path: `${parent}/${mount.directory || mount.name}`,
    });
  return [
    ...settings.secrets.map(under(secretKind, 'secrets')),
    ...settings.configMaps.map(under(configMapKind, 'config')),
  ];
}

/** An actor of another atespace gets a template's secrets only if they are shared, and nothing once the template is gone. */
export function mountingsOf(actor: ActorRecord, template: TemplateRecord | undefined): Mounting[] {
  if (isGoldenActor(actor)) return [];
  const ownsTemplate = identityOf(actor).atespace === actor.template?.metadata?.atespace;
  const inherited = mountingsIn(templateSettingsFor(actor, template)).filter(
    ({ kind, mount }) => ownsTemplate || (isPinned(actor, template) && (kind !== secretKind || mount.shared)),
  );
  const all = [...inherited, ...mountingsIn(actor.settings)];
  return [...new Map(all.map((mounting) => [mounting.path, mounting])).values()];
}
