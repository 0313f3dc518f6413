import { create, equals } from '@bufbuild/protobuf';
import type { GenMessage } from '@bufbuild/protobuf/codegenv2';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, describe } from '../failures.js';
import { identityOf, present, type ResourceRecord } from '../kind.js';
import { isGoldenActor } from '../template/golden.js';
import { maxDiskBytesOf } from './max-disk.js';

type Settings = pb.TemplateSettings | pb.ActorSettings;

export type EffectiveSettings = {
  port: number;
  public: boolean;
  recoversByItself: boolean;
  wakeHook: string;
  /** Empty where no settings name a time. */
  freezeAfter: string;
  suspendAfter: string;
  checkpointEvery: string;
  /** Empty for the operator's default. */
  maxDisk: string;
  keepsWebsockets: boolean;
  keepsOutbound: boolean;
};

const millisecondsPer: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Undefined for "never". */
export function parseDuration(text: string): number | undefined {
  if (text === 'never') return undefined;
  const parts = [...text.matchAll(/([\d.]+)(ms|[smhd])/g)];
  return parts.reduce(
    (sum, [, amount, unit]) => sum + Number(amount) * present(millisecondsPer[present(unit)]),
    0,
  );
}

/** Whether `template`, the record now under that name, is the one that the actor pinned. */
export const isPinned = (
  actor: pb.ActorRecord,
  template: pb.TemplateRecord | undefined,
): template is pb.TemplateRecord => template?.metadata?.uid === present(actor.template?.metadata).uid;

/** An actor outlives its template with the settings last seen, less the grant of public access. */
export function templateSettingsFor(
  actor: pb.ActorRecord,
  template: pb.TemplateRecord | undefined,
): pb.TemplateSettings | undefined {
  if (isPinned(actor, template)) return template.settings;
  return actor.templateSettings && { ...actor.templateSettings, public: undefined };
}

export function effectiveSettings(
  actor: pb.ActorRecord,
  template: pb.TemplateRecord | undefined,
): EffectiveSettings {
  const own = actor.settings;
  const inherited = templateSettingsFor(actor, template);
  // A connection's end lies in the actor's memory.
  const canKeep =
    !isGoldenActor(actor) && actor.template?.snapshotConfig?.onCommit === pb.SnapshotContentScope.FULL;
  const keeps = (kind: 'websockets' | 'outbound'): boolean =>
    canKeep && (own?.keepConnections?.[kind] ?? inherited?.keepConnections?.[kind] ?? false);
  return {
    keepsWebsockets: keeps('websockets'),
    keepsOutbound: keeps('outbound'),
    port: own?.port ?? inherited?.port ?? 80,
    // A request would leave its mark in every actor that starts from the golden snapshot.
    public: !isGoldenActor(actor) && (own?.public ?? inherited?.public ?? false),
    wakeHook: own?.wakeHook || inherited?.wakeHook || '',
    recoversByItself: (own?.recover || inherited?.recover) === 'auto',
    freezeAfter: own?.idle?.freezeAfter || inherited?.idle?.freezeAfter || '',
    suspendAfter: own?.idle?.suspendAfter || inherited?.idle?.suspendAfter || '',
    checkpointEvery: own?.checkpointEvery || inherited?.checkpointEvery || '',
    maxDisk: own?.maxDisk || inherited?.maxDisk || '',
  };
}

/** What an atespace's quota allows its actors, and the version of the atespace that says so. */
export type Ceiling = { maxAwake: string; version: bigint };

/** Empty if there is none. An actor's settings cannot lift that of another atespace's template, nor the ceiling. */
export function maxAwakeOf(
  actor: pb.ActorRecord,
  template: pb.TemplateRecord | undefined,
  ceiling?: Ceiling,
): string {
  if (isGoldenActor(actor)) return '';
  const [own, inherited] = [actor.settings?.maxAwake, templateSettingsFor(actor, template)?.maxAwake];
  const ownsTemplate = actor.metadata?.atespace === actor.template?.metadata?.atespace;
  const bounds = [...(ownsTemplate ? [own || inherited] : [own, inherited]), ceiling?.maxAwake]
    .filter((bound): bound is string => Boolean(bound) && bound !== 'never')
    .sort((a, b) => present(parseDuration(a)) - present(parseDuration(b)));
  return bounds[0] ?? '';
}

/** An actor resumed by command sleeps only at the times that settings name; others have defaults. */
export function idlePolicyOf(
  actor: pb.ActorRecord,
  template: pb.TemplateRecord | undefined,
  ceiling?: Ceiling,
): pb.IdlePolicy {
  const { freezeAfter, suspendAfter, checkpointEvery } = isGoldenActor(actor)
    ? { freezeAfter: 'never', suspendAfter: 'never', checkpointEvery: 'never' }
    : effectiveSettings(actor, template);
  const [defaultFreeze, defaultSuspend] = actor.keptAwake ? ['never', 'never'] : ['30s', '5m'];
  const suspendAfterMs = parseDuration(suspendAfter || defaultSuspend);
  const { keepsWebsockets, keepsOutbound } = effectiveSettings(actor, template);
  return create(pb.IdlePolicySchema, {
    keepsWebsockets,
    keepsOutbound,
    freezeAfterMs: parseDuration(freezeAfter || defaultFreeze),
    suspendAfterMs,
    checkpointEveryMs: parseDuration(checkpointEvery || 'never'),
    maxAwakeMs: parseDuration(maxAwakeOf(actor, template, ceiling) || 'never'),
    maxDiskBytes: maxDiskBytesOf(effectiveSettings(actor, template).maxDisk),
    evictable: suspendAfterMs !== undefined,
    actorVersion: present(actor.metadata).version,
    templateVersion: isPinned(actor, template) ? template.metadata?.version : 0n,
    atespaceVersion: ceiling?.version,
  });
}

/** The settings to store on their target, or undefined if it has these already. */
export function changedSettings<Given extends Settings>(
  kind: { name: string },
  schema: GenMessage<Given>,
  target: ResourceRecord & { settings?: Given },
  given: Given,
): Given | undefined {
  checkGuards(kind, target, { uid: given.metadata?.uid });
  const settings = { ...given, metadata: create(pb.ResourceMetadataSchema, identityOf(target)) };
  return target.settings && equals(schema, target.settings, settings) ? undefined : settings;
}

export function settingsOf<Stored extends Settings>(
  kind: { name: string },
  target: ResourceRecord & { settings?: Stored },
): Stored {
  if (target.settings) return target.settings;
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_SETTINGS',
    message: `No settings have been applied to the ${describe(kind, identityOf(target))}.`,
  });
}
