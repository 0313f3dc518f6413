import { needsOfContent, needsToInject } from '#authentication';
import { actorKind, identityOf, pointKind, pointRef, points, present, type Ref, refOf } from '#domain';
import { pointListing } from '#projections';
import { type ActorRecord, type Point, type PointRecord, TimelineService } from '#protocol';
import { type Need, need, needToUse, type RuleContext, rulesFor, type ServiceRules } from '../rule.js';
import { needsToOpen } from './opening.js';

const pageSize = 500;

/** A caller without the basic right is refused for that, and nothing stored is read for it. */
async function withStored(
  ref: Ref,
  basic: Need[],
  context: RuleContext,
  more: (actor: ActorRecord) => Promise<Need[]>,
): Promise<Need[]> {
  for (const each of basic) if (!(await context.access.may(each))) return basic;
  const actor = await context.resources.find(actorKind, ref);
  return actor ? [...basic, ...(await more(actor))] : basic;
}

/** Every point that an id or a name can come to stand for. */
async function pointsMeant(actor: ActorRecord, idOrName: string, context: RuleContext): Promise<Point[]> {
  const identity = identityOf(actor);
  const filed = points.isId(idOrName)
    ? [await context.resources.find(pointKind, pointRef(identity, idOrName))]
    : await allPointsOf(identity.uid, context);
  return [...filed, ...(actor.timeline?.unfiled ?? [])]
    .flatMap((record) => record?.point ?? [])
    .filter(({ id, name }) => id === idOrName || name === idOrName);
}

async function allPointsOf(actorUid: string, { catalog }: RuleContext): Promise<PointRecord[]> {
  const all: PointRecord[] = [];
  for (let more = true; more; ) {
    const after = all.at(-1)?.metadata;
    const page = await catalog.page(pointListing, { matching: { actorUid }, after, limit: pageSize });
    all.push(...page.records);
    more = page.more;
  }
  return all;
}

/** A rewind to another template is a move to that, as by an update. */
async function needsToReturn(actor: ActorRecord, point: string, context: RuleContext): Promise<Need[]> {
  const ref = refOf(actor.metadata);
  const needs: Need[] = [];
  for (const { template, templateUid } of await pointsMeant(actor, point, context)) {
    if (templateUid === actor.template?.metadata?.uid) continue;
    needs.push(
      ...needToUse('template', template, ref),
      ...(await needsToOpen(ref, { template: refOf(template) }, context)),
    );
  }
  return needs;
}

/** What it would take to make the same actor by hand. */
async function needsToCopy(source: ActorRecord, point: string, context: RuleContext): Promise<Need[]> {
  const { metadata, settings, egressPolicy } = source;
  const templates = point
    ? (await pointsMeant(source, point, context)).map(({ template }) => template)
    : [source.template?.metadata];
  return [
    ...templates.flatMap((template) => needToUse('template', template, metadata)),
    ...needsOfContent(settings),
    ...(egressPolicy ? [need('create', 'egress-policy', metadata)] : []),
    ...needsToInject(egressPolicy?.rules, metadata),
  ];
}

export const timelineRules: ServiceRules = rulesFor(TimelineService, {
  getHistory: ({ actor }) => [need('get', 'actor', actor), need('watch', 'actor', actor)],
  listPoints: ({ actor }) => need('get', 'actor', actor),
  checkpointActor: ({ actor }) => need('update', 'actor', actor),
  deletePoint: ({ actor }) => need('update', 'actor', actor),
  rewindActor: ({ actor, point }, context) =>
    withStored(present(actor), [need('update', 'actor', actor)], context, (stored) =>
      needsToReturn(stored, point, context),
    ),
  // A fork has all that is in the source's memory, so reading the source's record is not enough.
  forkActor: ({ actor, point }, context) =>
    withStored(
      present(actor),
      (['create', 'get', 'update'] as const).map((verb) => need(verb, 'actor', actor)),
      context,
      (stored) => needsToCopy(stored, point, context),
    ),
});
