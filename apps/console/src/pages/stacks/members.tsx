import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { LabeledActor } from '#protocol/public';
import { actorPath } from '../../addresses.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Card,
  type Column,
  Empty,
  Loaded,
  Pager,
  StateBadge,
  Table,
  usePaging,
} from '../../components/index.js';
import { formatRef, type Ref } from '../../format.js';

const pageSize = 10;

const columns: Column<LabeledActor>[] = [
  {
    title: 'Name',
    cell: ({ metadata }) => (
      <Link className="resource-name" href={actorPath(metadata)}>
        {metadata?.name}
      </Link>
    ),
  },
  { title: 'Role', cell: ({ labels }) => labels['torpor/role'] },
  { title: 'State', cell: ({ status }) => <StateBadge state={status?.state} /> },
  { title: 'Template', cell: ({ actorTemplate }) => formatRef(actorTemplate) },
  { title: 'Worker', cell: ({ status }) => status?.workerAssignment?.worker?.name },
];

export function Members({ stack: { atespace, name } }: { stack: Ref }): ReactNode {
  const paging = usePaging([atespace, name]);
  const { pageToken } = paging;
  const filter = { labelSelector: `torpor/stack=${name}` };
  const query = useLiveQuery({
    queryKey: ['members', atespace, name, pageToken],
    queryFn: ({ signal }) => api.fleets.searchActors({ atespace, filter, pageSize, pageToken }, { signal }),
    placeholderData: keepPreviousData,
    follows: { kinds: ['actor'], atespace, when: (change) => change.name.startsWith(`${name}-`) },
  });
  return (
    <Card title="Members" flush>
      <Loaded query={query}>
        {({ actors, nextPageToken }) => (
          <>
            <Table
              label="Members"
              columns={columns}
              rows={actors}
              keyOf={({ metadata }) => formatRef(metadata)}
              empty={<Empty title="No members" />}
            />
            <Pager paging={paging} nextPageToken={nextPageToken} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
