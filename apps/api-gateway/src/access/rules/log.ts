import { resourceOfKind } from '#access';
import { allKinds } from '#domain';
import { LogService } from '#protocol';
import { type Need, need, rulesFor, type ServiceRules } from '../rule.js';
import { needsToWatch } from './subscriptions.js';

const loggedResources = [...new Set(allKinds.map(({ name }) => resourceOfKind(name)))];

/** For a report on the whole log, which may name any resource. */
export const needsToSeeAll: Need[] = [
  need('get', 'log'),
  ...loggedResources.map((resource) => need('list', resource)),
];

export const logRules: ServiceRules = rulesFor(LogService, {
  readEvents: (request, context) => needsToWatch(request.kind ? [request.kind] : [], request, context),
  replayProjection: () => need('update', 'log'),
  verifyLog: () => needsToSeeAll,
  listFailedMessages: () => needsToSeeAll,
  retryFailedMessage: () => need('update', 'log'),
  dismissFailedMessage: () => need('delete', 'log'),
});
