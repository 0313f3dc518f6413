import type { UseQueryResult } from '@tanstack/react-query';
import type { ActorTemplate, Worker } from '#protocol/public';
import { goldenAtespace } from '../format.js';
import { api } from './client.js';
import { listAll } from './lists.js';
import { useLiveQuery } from './queries.js';

export const useAtespaceNames = (): UseQueryResult<string[]> =>
  useLiveQuery({
    queryKey: ['all-atespaces'],
    queryFn: ({ signal }) =>
      listAll(
        (pageToken) => api.control.listAtespaces({ pageToken }, { signal }),
        ({ atespaces }) => atespaces.map(({ metadata }) => metadata?.name ?? ''),
      ),
    follows: { kinds: ['atespace'] },
  });

/** Those in which a user makes things. */
export const useOwnAtespaceNames = (): string[] =>
  useAtespaceNames().data?.filter((name) => name !== goldenAtespace) ?? [];

export const useTemplates = (): UseQueryResult<ActorTemplate[]> =>
  useLiveQuery({
    queryKey: ['all-templates'],
    queryFn: ({ signal }) =>
      listAll(
        (pageToken) => api.control.listActorTemplates({ pageToken }, { signal }),
        ({ actorTemplates }) => actorTemplates,
      ),
    follows: { kinds: ['template'] },
  });

export const useWorkers = (): UseQueryResult<Worker[]> =>
  useLiveQuery({
    queryKey: ['all-workers'],
    queryFn: ({ signal }) =>
      listAll(
        (pageToken) => api.control.listWorkers({ pageToken }, { signal }),
        ({ workers }) => workers,
      ),
    follows: { kinds: ['worker'] },
  });
