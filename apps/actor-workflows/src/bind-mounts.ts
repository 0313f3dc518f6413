import { atespaceKind, globalRef, identityOf } from '#domain';
import type { Resources } from '#event-store';
import type { ActorSettings, FileMount, TemplateSettings } from '#protocol';

/** The right to use another atespace's things was checked for the one that has its name now. */
export async function bindMounts<Settings extends TemplateSettings | ActorSettings>(
  resources: Resources,
  settings: Settings,
): Promise<Settings> {
  const bind = async (mount: FileMount): Promise<FileMount> => {
    const isForeign = mount.atespace && mount.atespace !== settings.metadata?.atespace;
    const atespace = isForeign && (await resources.get(atespaceKind, globalRef(mount.atespace)));
    return { ...mount, atespaceUid: atespace ? identityOf(atespace).uid : '' };
  };
  return {
    ...settings,
    secrets: await Promise.all(settings.secrets.map(bind)),
    configMaps: await Promise.all(settings.configMaps.map(bind)),
  };
}
