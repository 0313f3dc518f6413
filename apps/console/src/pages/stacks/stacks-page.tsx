import { Layers } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Stack } from '#protocol/public';
import { stackPath } from '../../addresses.js';
import { api } from '../../api/client.js';
import { listAll } from '../../api/lists.js';
import { useLiveQuery } from '../../api/queries.js';
import { type Column, Empty, Page, useSearchValue } from '../../components/index.js';
import { ResourceList } from '../shared/resource-list.js';
import { membersOf, PhaseBadge, Rollout } from './progress.js';

const columns: Column<Stack>[] = [
  { title: 'Phase', cell: (stack) => <PhaseBadge stack={stack} /> },
  { title: 'Up to date', cell: (stack) => <Rollout stack={stack} /> },
  { title: 'Available', kind: 'number', cell: (stack) => membersOf(stack, 'available') },
  { title: 'Revision', kind: 'number', cell: ({ status }) => status?.revision },
];

export function StacksPage(): ReactNode {
  const [atespace] = useSearchValue('atespace');
  const query = useLiveQuery({
    queryKey: ['stacks', atespace],
    queryFn: ({ signal }) =>
      listAll(
        (pageToken) => api.stacks.listStacks({ atespace, pageToken }, { signal }),
        ({ stacks }) => stacks,
      ),
    follows: { kinds: ['stack'], atespace },
  });
  return (
    <Page
      title="Stacks"
      description="Teams of actors that are kept as declared, and are updated and scaled as one."
    >
      <ResourceList
        noun="stack"
        query={query}
        pathOf={stackPath}
        columns={columns}
        empty={
          <Empty icon={Layers} title="No stacks yet">
            Declare one in a file, and run <code>torpor apply -f stack.yaml</code>.
          </Empty>
        }
      />
    </Page>
  );
}
