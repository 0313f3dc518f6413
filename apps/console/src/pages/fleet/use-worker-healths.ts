import { type ComponentHealth, ComponentKind } from '#protocol/public';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';

export type WorkerHealths = Map<string, ComponentHealth>;

/** A worker's record does not say whether it runs. This is empty for a user who may not ask. */
export function useWorkerHealths(): WorkerHealths {
  const { data } = useLiveQuery({
    queryKey: ['status'],
    queryFn: ({ signal }) => api.status.getStatus({}, { signal }),
    follows: { kinds: ['worker'] },
    restMs: 3000,
    // A worker becomes ready, or ceases to be, without an event.
    pollMs: 15_000,
  });
  const workers = data?.components.filter(({ kind }) => kind === ComponentKind.WORKER) ?? [];
  return new Map(workers.map(({ name, health }) => [name, health]));
}
