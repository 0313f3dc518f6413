import { keepPreviousData } from '@tanstack/react-query';
import { Boxes, Plus, SearchX } from 'lucide-react';
import { type ReactNode } from 'react';
import { Link, useSearch } from 'wouter';
import type { ActorCount, LabeledActor } from '#protocol/public';
import { actorPath } from '../../addresses.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Ago,
  Card,
  type Column,
  DialogButton,
  Empty,
  Labels,
  Loaded,
  Page,
  Pager,
  StateBadge,
  Table,
  usePaging,
} from '../../components/index.js';
import { formatCount, formatRef, plural } from '../../format.js';
import { ActorActions } from './actor-actions.js';
import { ActorFilters, useActorSearch } from './actor-filters.js';
import { CreateActor } from './create-actor.js';

const pageSize = 25;

const columns: Column<LabeledActor>[] = [
  {
    title: 'Name',
    cell: ({ metadata }) => (
      <Link className="resource-name" href={actorPath(metadata)}>
        {formatRef(metadata)}
      </Link>
    ),
  },
  { title: 'State', cell: ({ status }) => <StateBadge state={status?.state} /> },
  { title: 'Template', cell: ({ actorTemplate }) => formatRef(actorTemplate) },
  { title: 'Worker', cell: ({ status }) => status?.workerAssignment?.worker?.name },
  { title: 'Labels', cell: ({ labels }) => <Labels labels={labels} /> },
  { title: 'Changed', cell: ({ metadata }) => <Ago time={metadata?.updateTime} /> },
  { title: 'Actions', kind: 'actions', cell: (actor) => <ActorActions actor={actor} quiet /> },
];

function describeCount({ total, byState }: ActorCount): string {
  const parts = Object.entries(byState)
    .sort()
    .map(([state, count]) => `${formatCount(count)} ${state.toLowerCase()}`);
  return [plural(total, 'actor'), ...parts].join(' · ');
}

function NoActors(): ReactNode {
  return useSearch() ? (
    <Empty icon={SearchX} title="No actor matches" action={<Link href="/actors">Clear the filters</Link>} />
  ) : (
    <Empty icon={Boxes} title="No actors yet">
      Create one from a template, or run <code>torpor deploy</code> on a program of yours.
    </Empty>
  );
}

/** The gateway searches, counts and pages, so the browser holds one page however many actors there are. */
export function ActorsPage(): ReactNode {
  const search = useActorSearch();
  const paging = usePaging(search);
  const { pageToken } = paging;
  const follows = { kinds: ['actor' as const], atespace: search.atespace };
  const page = useLiveQuery({
    queryKey: ['actors', search, pageToken],
    queryFn: ({ signal }) => api.fleets.searchActors({ ...search, pageSize, pageToken }, { signal }),
    placeholderData: keepPreviousData,
    follows,
  });
  // Apart from the page, which need not wait for a count of them all.
  const count = useLiveQuery({
    queryKey: ['actor-count', search],
    queryFn: ({ signal }) => api.fleets.searchActors({ ...search, pageSize: 1, count: true }, { signal }),
    follows,
    restMs: 3000,
  }).data?.count;
  return (
    <Page
      title="Actors"
      description="An actor sleeps while it is idle, and wakes on its next request."
      actions={
        <DialogButton
          variant="primary"
          icon={Plus}
          dialog={(close) => <CreateActor atespace={search.atespace} onClose={close} />}
        >
          Create actor
        </DialogButton>
      }
    >
      <ActorFilters />
      <Card flush>
        <Loaded query={page}>
          {({ actors, nextPageToken }) => (
            <>
              <Table
                label="Actors"
                columns={columns}
                rows={actors}
                keyOf={({ metadata }) => metadata?.uid ?? ''}
                empty={paging.index > 0 ? <Empty title="No more actors" /> : <NoActors />}
              />
              <Pager paging={paging} nextPageToken={nextPageToken}>
                {actors.length > 0 && (count ? describeCount(count) : 'Counting…')}
              </Pager>
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
