import { equals } from '@bufbuild/protobuf';
import { needsToInject } from '#authentication';
import { actorKind, formatRef, present, refOf } from '#domain';
import { type Actor, type ActorRecord, Control, SelectorSchema } from '#protocol';
import { type Need, need, needToUse, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';
import { needsToOpen } from './opening.js';

/** An update that keeps the template's name may still take up a new one of that name, unless it has another aim. */
function keepsTemplate(stored: ActorRecord | undefined, given: Actor): boolean {
  if (!stored || present(stored.metadata).version < present(given.metadata).version) return false;
  const [old, next] = [stored.workerSelector, given.workerSelector];
  const selectorStays = old && next ? equals(SelectorSchema, old, next) : old === next;
  return (
    !selectorStays && formatRef(refOf(stored.template?.metadata)) === formatRef(refOf(given.actorTemplate))
  );
}

export const needsToCreate = (actor?: Pick<Actor, 'metadata' | 'actorTemplate' | 'sourceTag'>): Need[] => [
  need('create', 'actor', actor?.metadata),
  ...needToUse('template', actor?.actorTemplate, actor?.metadata),
  ...needToUse('tag', actor?.sourceTag, actor?.metadata),
];

export const controlRules: ServiceRules = rulesFor(Control, {
  createAtespace: () => need('create', 'atespace'),
  getAtespace: ({ atespace }) => need('get', 'atespace', { atespace: present(atespace).name }),
  deleteAtespace: ({ atespace }) => need('delete', 'atespace', { atespace: present(atespace).name }),
  listAtespaces: () => needWhereVisible('list', 'atespace'),

  createActorTemplate: ({ actorTemplate }) => need('create', 'template', actorTemplate?.metadata),
  getActorTemplate: ({ actorTemplate }) => need('get', 'template', actorTemplate),
  deleteActorTemplate: ({ actorTemplate }) => need('delete', 'template', actorTemplate),
  listActorTemplates: (request) => needWhereVisible('list', 'template', request),

  createActor: ({ actor }) => needsToCreate(actor),
  getActor: ({ actor }) => need('get', 'actor', actor),
  async updateActor({ actor }, context) {
    const ref = refOf(actor?.metadata);
    const update = [
      need('update', 'actor', ref),
      ...(await needsToOpen(ref, { template: refOf(actor?.actorTemplate) }, context)),
    ];
    const use = needToUse('template', actor?.actorTemplate, actor?.metadata);
    if (use.length === 0) return update;
    const stored = await context.resources.find(actorKind, ref);
    return keepsTemplate(stored, present(actor)) ? update : [...update, ...use];
  },
  deleteActor: ({ actor }) => need('delete', 'actor', actor),
  listActors: (request) => needWhereVisible('list', 'actor', request),
  resumeActor: ({ actor }) => need('update', 'actor', actor),
  suspendActor: ({ actor }) => need('update', 'actor', actor),
  pauseActor: ({ actor }) => need('update', 'actor', actor),
  revertActor: ({ actor }) => need('update', 'actor', actor),

  createActorEgressPolicy: ({ actor, egressPolicy }) => [
    need('create', 'egress-policy', actor),
    ...needsToInject(egressPolicy?.rules, actor),
  ],
  getActorEgressPolicy: ({ actor }) => need('get', 'egress-policy', actor),
  updateActorEgressPolicy: ({ actor, egressPolicy }) => [
    need('update', 'egress-policy', actor),
    ...needsToInject(egressPolicy?.rules, actor),
  ],
  deleteActorEgressPolicy: ({ actor }) => need('delete', 'egress-policy', actor),

  mintActorJWT: ({ actor }) => need('create', 'actor-identity', actor),
  mintActorCertificate: ({ actor }) => need('create', 'actor-identity', actor),

  createTag: ({ tag }) => [need('create', 'tag', tag?.metadata), need('get', 'actor', tag?.sourceActor)],
  getTag: ({ tag }) => need('get', 'tag', tag),
  updateTag: ({ tag }) => need('update', 'tag', tag?.metadata),
  deleteTag: ({ tag }) => need('delete', 'tag', tag),
  listTags: (request) => needWhereVisible('list', 'tag', request),

  createWorker: () => need('create', 'worker'),
  getWorker: () => need('get', 'worker'),
  updateWorker: () => need('update', 'worker'),
  deleteWorker: () => need('delete', 'worker'),
  drainWorker: () => need('update', 'worker'),
  listWorkers: () => need('list', 'worker'),
  listWorkerActorAssignments: () => [need('get', 'worker'), needWhereVisible('list', 'actor')],
});
