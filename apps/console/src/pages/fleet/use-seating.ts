import { fromJson } from '@bufbuild/protobuf';
import type { UseQueryResult } from '@tanstack/react-query';
import { ActorState, LabeledActorSchema, type ResourceChange } from '#protocol/public';
import { listenToFeed, useChanges } from '../../api/changes.js';
import { api } from '../../api/client.js';
import { listAll } from '../../api/lists.js';
import { queries, useLiveQuery } from '../../api/queries.js';
import { refOf } from '../../format.js';
import { reseated, type Seating, type Sighting } from './seating.js';

const queryKey = ['seating'];
const { RESUMING, RUNNING, SUSPENDING, PAUSING, REVERTING, DELETING } = ActorState;
const states = [RESUMING, RUNNING, SUSPENDING, PAUSING, REVERTING, DELETING];

const sightingsIn = (changes: ResourceChange[]): Sighting[] =>
  changes
    .filter(({ kind }) => kind === 'actor')
    .map((change) => ({
      ref: refOf(change),
      actor: change.resource && fromJson(LabeledActorSchema, change.resource, { ignoreUnknownFields: true }),
    }));

/** What changes during the search is applied on top of it, so the result is never the older of the two. */
async function fetchSeating({ signal }: { signal: AbortSignal }): Promise<Seating> {
  const meanwhile: ResourceChange[] = [];
  const stopListening = listenToFeed({ onChanges: (changes) => meanwhile.push(...changes) });
  const found = await listAll(
    (pageToken) => api.fleets.searchActors({ filter: { states }, pageToken }, { signal }),
    ({ actors }) => actors.map((actor) => ({ ref: refOf(actor.metadata), actor })),
  ).finally(stopListening);
  return reseated(new Map(), [...found, ...sightingsIn(meanwhile)]);
}

/** Searches once for the actors that are awake, and then follows the stream. Sleepers are never fetched. */
export function useSeating(): UseQueryResult<Seating> {
  useChanges({
    onChanges: (changes) =>
      queries.setQueryData<Seating>(queryKey, (before) => before && reseated(before, sightingsIn(changes))),
  });
  // With a rest, a busy stream would put off for good the search that must follow a reconnection.
  return useLiveQuery({ queryKey, queryFn: fetchSeating, follows: { kinds: [] }, restMs: 0, gcTime: 0 });
}
