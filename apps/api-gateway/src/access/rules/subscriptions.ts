import { grantsFor, resourceOfKind } from '#access';
import { allKinds } from '#domain';
import { WatchService, type Webhook, WebhookService } from '#protocol';
import { kindsNamedBy } from '#public-events';
import { type Need, need, needWhereVisible, type RuleContext, rulesFor, type ServiceRules } from '../rule.js';

/** The right to each kind that is named. If none is, the right to some kind. */
export function needsToWatch(kinds: string[], target: { atespace: string }, { access }: RuleContext): Need[] {
  if (kinds.length > 0) return kinds.map((kind) => needWhereVisible('watch', resourceOfKind(kind), target));
  const watched = allKinds
    .map(({ name }) => resourceOfKind(name))
    .find((resource) =>
      grantsFor(access.grants, resource, 'watch').some(
        ({ atespace }) => !atespace || !target.atespace || atespace === target.atespace,
      ),
    );
  return [needWhereVisible('watch', watched ?? 'actor', target)];
}

/** Whoever chooses where events go must be able to watch them. */
function needsToPoint(verb: 'create' | 'update', webhook: Webhook | undefined): Need[] {
  const named = webhook ? kindsNamedBy(webhook) : [];
  const kinds = named.length > 0 ? named : ['actor'];
  const target = webhook?.metadata;
  return [need(verb, 'webhook', target), ...kinds.map((kind) => need('watch', resourceOfKind(kind), target))];
}

export const subscriptionRules: ServiceRules = new Map([
  ...rulesFor(WatchService, { watch: (request, context) => needsToWatch(request.kinds, request, context) }),
  ...rulesFor(WebhookService, {
    createWebhook: ({ webhook }) => needsToPoint('create', webhook),
    getWebhook: ({ webhook }) => need('get', 'webhook', webhook),
    listWebhooks: (request) => needWhereVisible('list', 'webhook', request),
    updateWebhook: ({ webhook }) => needsToPoint('update', webhook),
    deleteWebhook: ({ webhook }) => need('delete', 'webhook', webhook),
    rotateWebhookSecret: ({ webhook }) => need('update', 'webhook', webhook),
    pingWebhook: ({ webhook }) => need('update', 'webhook', webhook),
    listWebhookFailures: ({ webhook }) => need('get', 'webhook', webhook),
    retryWebhookFailure: ({ webhook }) => need('update', 'webhook', webhook),
    dismissWebhookFailure: ({ webhook }) => need('update', 'webhook', webhook),
    replayWebhook: ({ webhook }) => need('update', 'webhook', webhook),
  }),
]);
