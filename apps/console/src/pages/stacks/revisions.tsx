import { Undo2 } from 'lucide-react';
import type { ReactNode } from 'react';
import type { StackRevision } from '#protocol/public';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import { Ago, Badge, Card, type Column, DialogButton, Loaded, Table } from '../../components/index.js';
import type { Ref } from '../../format.js';
import { RollBackDialog } from './plan-dialogs.js';

const columnsFor = (stack: Ref, latest: number | undefined): Column<StackRevision>[] => [
  { title: 'Revision', cell: ({ number }) => <span className="resource-name">{number}</span> },
  { title: 'Cause', cell: ({ cause }) => cause },
  { title: 'By', cell: ({ principal }) => principal },
  { title: 'When', cell: ({ createTime }) => <Ago time={createTime} /> },
  {
    title: 'Actions',
    kind: 'actions',
    cell: ({ number }) =>
      number === latest ? (
        <Badge>Latest</Badge>
      ) : (
        <DialogButton
          variant="quiet"
          icon={Undo2}
          aria-label={`Roll back to revision ${number}`}
          dialog={(close) => <RollBackDialog stack={stack} revision={number} onClose={close} />}
        >
          Roll back
        </DialogButton>
      ),
  },
];

export function Revisions({ stack }: { stack: Ref }): ReactNode {
  const query = useLiveQuery({
    queryKey: ['revisions', stack],
    queryFn: ({ signal }) => api.stacks.listStackRevisions({ stack }, { signal }),
    follows: { kinds: ['stack'], ...stack },
  });
  return (
    <Card title="Revisions" flush>
      <Loaded query={query}>
        {({ revisions }) => (
          <Table
            label="Revisions"
            columns={columnsFor(stack, revisions[0]?.number)}
            rows={revisions}
            keyOf={({ number }) => String(number)}
            empty={null}
          />
        )}
      </Loaded>
    </Card>
  );
}
