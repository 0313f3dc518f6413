import type { UseQueryResult } from '@tanstack/react-query';
import { SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { ResourceMetadata } from '#protocol/public';
import {
  Ago,
  AtespaceSelect,
  Card,
  type Column,
  Empty,
  Loaded,
  Pager,
  SearchBox,
  Table,
  usePaging,
  useSearchValue,
} from '../../components/index.js';
import { formatRef, plural, type Ref } from '../../format.js';

type Resource = { metadata?: ResourceMetadata };

type Props<Item> = {
  noun: string;
  /** Of the atespace that the address names, or of more. */
  query: UseQueryResult<Item[]>;
  pathOf?(ref: Ref | undefined): string;
  columns: Column<Item>[];
  actions?(item: Item): ReactNode;
  /** Shown if there is none, and no filter. */
  empty: ReactNode;
};

const pageSize = 50;
/** Where `listAll` stops. */
const mostLoaded = 10_000;

/** A list that is loaded whole, and searched and paged in the browser. */
export function ResourceList<Item extends Resource>(props: Props<Item>): ReactNode {
  const { noun, query, empty } = props;
  const [atespace, setAtespace] = useSearchValue('atespace');
  const [text, setText] = useSearchValue('name');
  const paging = usePaging([atespace, text]);
  const matches = ({ metadata }: Item): boolean =>
    (!atespace || metadata?.atespace === atespace) && formatRef(metadata).includes(text.trim().toLowerCase());
  return (
    <>
      <div className="row">
        <SearchBox label={`Search ${noun}s`} value={text} onChange={setText} />
        <AtespaceSelect value={atespace} onChange={setAtespace} />
      </div>
      <Card flush>
        <Loaded query={query}>
          {(all) => {
            const found = all.filter(matches);
            const start = paging.index * pageSize;
            return (
              <>
                <Table
                  label={`${noun}s`}
                  columns={columnsOf(props)}
                  rows={found.slice(start, start + pageSize)}
                  keyOf={({ metadata }) => metadata?.uid ?? ''}
                  empty={
                    atespace || text || start ? <Empty icon={SearchX} title={`No ${noun} matches`} /> : empty
                  }
                />
                <Pager
                  paging={paging}
                  nextPageToken={start + pageSize < found.length ? String(start + pageSize) : ''}
                >
                  {found.length > 0 && plural(found.length, noun)}
                  {all.length >= mostLoaded && ` among the first ${plural(all.length, noun)}`}
                </Pager>
              </>
            );
          }}
        </Loaded>
      </Card>
    </>
  );
}

const columnsOf = <Item extends Resource>({ pathOf, columns, actions }: Props<Item>): Column<Item>[] => [
  {
    title: 'Name',
    cell: ({ metadata }) =>
      pathOf ? (
        <Link className="resource-name" href={pathOf(metadata)}>
          {metadata?.name}
        </Link>
      ) : (
        <span className="resource-name">{metadata?.name}</span>
      ),
  },
  { title: 'Atespace', cell: ({ metadata }) => metadata?.atespace },
  ...columns,
  { title: 'Created', cell: ({ metadata }) => <Ago time={metadata?.createTime} /> },
  ...(actions ? [{ title: 'Actions', kind: 'actions' as const, cell: actions }] : []),
];
