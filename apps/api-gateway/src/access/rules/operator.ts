import { goldenAtespace, present, type Ref } from '#domain';
import { templateListing } from '#projections';
import { OperatorService } from '#protocol';
import { type Need, need, type RuleContext, rulesFor, type ServiceRules } from '../rule.js';

/** A golden actor is named by its template's uid. Whoever may see the template may learn why its build waits. */
async function needToDescribe(actor: Ref, { access, catalog }: RuleContext): Promise<Need> {
  const ofActor = need('get', 'actor', actor);
  if (actor.atespace !== goldenAtespace || (await access.may(ofActor))) return ofActor;
  const { records } = await catalog.page(templateListing, { matching: { uid: actor.name }, limit: 1 });
  const ofTemplate = records[0] && need('get', 'template', records[0].metadata);
  return ofTemplate && (await access.may(ofTemplate)) ? ofTemplate : ofActor;
}

export const operatorRules: ServiceRules = rulesFor(OperatorService, {
  describeActor: ({ actor }, context) => needToDescribe(present(actor), context),
  restartActor: ({ actor }) => need('update', 'actor', actor),
  holdActor: ({ actor }) => [need('create', 'hold', actor), need('get', 'actor', actor)],
  releaseActor: ({ actor }) => [need('delete', 'hold', actor), need('get', 'actor', actor)],
  holdAtespace: () => need('create', 'hold'),
  releaseAtespace: () => need('delete', 'hold'),
  // Its answer names the actors that remain.
  evictWorker: () => [need('update', 'worker'), need('list', 'actor')],
});
