import { clone, create, equals } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { actorKind } from '../../actor/actor-kind.js';
import { incompatibility } from '../../actor/definition.js';
import { sameLabels } from '../../fleet/labels.js';
import { formatRef, type Identity, present } from '../../kind.js';
import { hasRun, memoryLoss } from '../../operation/plan.js';
import { ownedName, sizeOfRole, templateOfRole, upTo } from '../layout.js';
import { type Copy, differing, type Part } from './part.js';

export type Member = { template: Identity; config: pb.MemberConfig };

export const stackLabel = 'torpor/stack';
export const roleLabel = 'torpor/role';

/** Without what the server fills in. */
function asWritten(stored: pb.ActorSettings): pb.ActorSettings {
  const settings = clone(pb.ActorSettingsSchema, stored);
  delete settings.metadata;
  for (const mount of [...settings.secrets, ...settings.configMaps]) mount.atespaceUid = '';
  for (const choice of settings.volumes) choice.volumeUid = '';
  return settings;
}

export const configOfMember = ({ labels, settings, egressPolicy }: ActorRecord): pb.MemberConfig =>
  create(pb.MemberConfigSchema, {
    labels,
    settings: settings && asWritten(settings),
    egress: egressPolicy && { rules: egressPolicy.rules },
  });

/** What a role calls by the stack's own names gets the names that it has in the atespace. */
export function configOfRole(role: pb.StackRole, { stack, spec, replica }: Copy): pb.MemberConfig {
  const resolved = (own: { name: string }[], name: string): string =>
    own.some((each) => each.name === name) ? ownedName(stack.name, replica, name) : name;
  const settings = role.settings && asWritten(role.settings);
  for (const field of ['secrets', 'configMaps'] as const) {
    for (const mount of settings?.[field] ?? []) {
      // The same in every replica, so that the program need not know which it is in.
      mount.directory ||= mount.name;
      if (!mount.atespace) mount.name = resolved(spec[field], mount.name);
    }
  }
  for (const choice of settings?.volumes ?? []) choice.volume = resolved(spec.volumes, choice.volume);
  const egress = role.egress && clone(pb.EgressSettingsSchema, role.egress);
  for (const { http, https } of egress?.rules ?? []) {
    for (const header of (http ?? https)?.effects?.replaceHeaders ?? []) {
      header.credentialUri = header.credentialUri.replace(/(?<=^ate-secret:\/\/torpor\/)[^/]+/, (name) =>
        resolved(spec.secrets, name),
      );
    }
  }
  const labels = { ...role.labels, [stackLabel]: stack.name, [roleLabel]: role.name };
  return create(pb.MemberConfigSchema, { labels, settings, egress });
}

export function configChanges(wanted: pb.MemberConfig, actor: ActorRecord): string[] {
  const found = configOfMember(actor);
  const differsIn = (field: 'settings' | 'egress'): boolean =>
    !equals(pb.MemberConfigSchema, found, { ...found, [field]: wanted[field] });
  return differing({
    settings: differsIn('settings'),
    egress: differsIn('egress'),
    labels: !sameLabels(wanted.labels, found.labels),
  });
}

export const hasTemplateOf = ({ template }: Member, actor: ActorRecord): boolean =>
  template.uid === actor.template?.metadata?.uid;

export const memberPart: Part<Member, ActorRecord> = {
  kind: actorKind,

  wantedIn(copy) {
    const { stack, spec, replica, templateUids } = copy;
    return spec.roles.flatMap((role, position) => {
      const template = { ...templateOfRole(role, stack), uid: templateUids[role.name] ?? '' };
      const body = { template, config: configOfRole(role, copy) };
      return upTo(sizeOfRole(spec, role)).map((index) => ({
        name: ownedName(stack.name, replica, role.name, index),
        path: `roles[${position}]`,
        place: { replica, role: role.name, index },
        body,
      }));
    });
  },

  compare(member, actor) {
    if (actor.state === ActorState.DELETING) return { changes: ['is being deleted'], by: 'remaking' };
    const changes = configChanges(member.config, actor);
    if (hasTemplateOf(member, actor)) return { changes };
    const [from, to] = [present(actor.template?.metadata), member.template].map(formatRef);
    return {
      changes: [from === to ? `template ${to}, made again` : `template ${from} -> ${to}`, ...changes],
      by: 'replacing',
      loss: hasRun(actor) ? memoryLoss : '',
    };
  },

  faultOf({ path: role, name, body }, actor, { templates }) {
    if (actor && hasTemplateOf(body, actor)) return undefined;
    const [path, wanted] = [`${role}.template`, formatRef(body.template)];
    const template = templates.get(body.template.uid);
    if (!template) {
      const cause = `the template "${wanted}" has been deleted since it was applied. Apply the stack with one that exists`;
      return { path, reason: 'TEMPLATE_MISSING', cause };
    }
    const difference = actor && incompatibility(present(actor.template), present(template.spec));
    if (!difference) return undefined;
    const cause = `"${wanted}" differs in ${difference} from the template of "${name}", whose files could so not be kept. To start afresh, rename the role`;
    return { path, reason: 'TEMPLATE_INCOMPATIBLE', cause };
  },

  lossOf: (actor) => (hasRun(actor) ? 'memory, files and points' : ''),
};
