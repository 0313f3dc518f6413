import { grantsFor, isResource, type Resource } from '#access';
import { allKinds } from '#domain';
import { LogService } from '#protocol';
import { type Need, need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

/** The events of a kind that is no resource of its own are the log's, which no tenant sees. */
export const resourceOfKind = (kind: string): Resource => (isResource(kind) ? kind : 'log');

const loggedResources = [...new Set(allKinds.map(({ name }) => resourceOfKind(name)))];

/** For a report on the whole log, which may name any resource. */
export const needsToSeeAll: Need[] = [
  need('get', 'log'),
  ...loggedResources.map((resource) => need('list', resource)),
];

export const logRules: ServiceRules = rulesFor(LogService, {
  readEvents(request, { access }) {
    if (request.kind) return needWhereVisible('watch', resourceOfKind(request.kind), request);
    const watched = loggedResources.find((resource) =>
      grantsFor(access.grants, resource, 'watch').some(
        ({ atespace }) => !atespace || !request.atespace || atespace === request.atespace,
      ),
    );
    return needWhereVisible('watch', watched ?? 'actor', request);
  },
  replayProjection: () => need('update', 'log'),
  verifyLog: () => needsToSeeAll,
  listFailedMessages: () => needsToSeeAll,
  retryFailedMessage: () => need('update', 'log'),
  dismissFailedMessage: () => need('delete', 'log'),
});
