import { timestampDate, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { keepPreviousData } from '@tanstack/react-query';
import { Info, ScrollText, SearchX } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import { type AuditEntry, AuditOutcome } from '#protocol/public';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Ago,
  AtespaceSelect,
  Badge,
  Button,
  Card,
  type Column,
  Dialog,
  Empty,
  Facts,
  FilterSelect,
  Loaded,
  Page,
  Pager,
  SearchBox,
  Table,
  type Tone,
  usePaging,
  useSearchValue,
  useSettled,
} from '../../components/index.js';
import { formatRef, sentenceCase } from '../../format.js';
import { plainText } from '../../plain-text.js';
import './audit.css';

const pageSize = 50;
/** The record is not on the event stream. */
const pollMs = 5000;

const outcomes: Record<string, AuditOutcome> = {
  success: AuditOutcome.SUCCESS,
  denied: AuditOutcome.DENIED,
  error: AuditOutcome.ERROR,
  unknown: AuditOutcome.UNKNOWN,
};
const tones: Partial<Record<AuditOutcome, Tone>> = {
  [AuditOutcome.SUCCESS]: 'good',
  [AuditOutcome.DENIED]: 'bad',
  [AuditOutcome.ERROR]: 'busy',
};
const periodHours: Record<string, number> = { hour: 1, day: 24, week: 7 * 24, month: 30 * 24 };

const outcomeOf = ({ outcome }: AuditEntry): ReactNode => (
  <Badge tone={tones[outcome]}>{sentenceCase(AuditOutcome[outcome] ?? 'UNKNOWN')}</Badge>
);

/** A refused request may name anything. */
const targetOf = ({ atespace, resource, resourceRef: name }: AuditEntry): string =>
  plainText(name && resource !== 'atespace' ? formatRef({ atespace, name }) : name || atespace);

const columns: Column<AuditEntry>[] = [
  { title: 'When', cell: ({ timestamp }) => <Ago time={timestamp} /> },
  { title: 'Principal', cell: ({ principal }) => principal },
  { title: 'Action', cell: ({ action }) => <span className="resource-name">{action}</span> },
  { title: 'Resource', cell: ({ resource }) => resource },
  { title: 'Name', cell: (entry) => <span className="one-line">{targetOf(entry)}</span> },
  { title: 'Outcome', cell: outcomeOf },
  { title: 'Message', cell: ({ message }) => <span className="one-line muted">{plainText(message)}</span> },
];

/** The box that edits a filter, and the filter's value once its typist has paused. */
function useTextFilter(label: string): { value: string; box: ReactNode } {
  const [text, setText] = useSearchValue(label.toLowerCase());
  return { value: useSettled(text).trim(), box: <SearchBox label={label} value={text} onChange={setText} /> };
}

export function AuditPage(): ReactNode {
  const principal = useTextFilter('Principal');
  const action = useTextFilter('Action');
  const resource = useTextFilter('Resource');
  const name = useTextFilter('Name');
  const [atespace, setAtespace] = useSearchValue('atespace');
  const [outcome, setOutcome] = useSearchValue('outcome');
  const [period, setPeriod] = useSearchValue('last');
  const [shown, setShown] = useState<AuditEntry>();
  const hours = periodHours[period];
  // It stays as it was when it was chosen, since a page's token is for one filter.
  const sinceMs = useMemo(() => hours && Date.now() - hours * 3_600_000, [hours]);
  const [, scope = atespace, resourceRef = name.value] =
    /^(.+)\/(.+)$/.exec(resource.value === 'image' ? '' : name.value) ?? [];
  const filter = {
    principal: principal.value,
    action: action.value,
    resource: resource.value,
    resourceRef,
    atespace: scope,
    outcome: outcomes[outcome],
  };
  const paging = usePaging([filter, sinceMs]);
  const { pageToken } = paging;
  const query = useLiveQuery({
    queryKey: ['audit', filter, sinceMs, pageToken],
    queryFn: ({ signal }) =>
      api.audit.listAuditEntries(
        { ...filter, sinceTime: sinceMs ? timestampFromMs(sinceMs) : undefined, pageSize, pageToken },
        { signal },
      ),
    placeholderData: keepPreviousData,
    follows: { kinds: [] },
    pollMs: pageToken ? undefined : pollMs,
  });
  const details: Column<AuditEntry> = {
    title: 'Details',
    kind: 'actions',
    cell: (entry) => (
      <Button variant="quiet" icon={Info} aria-label="Details" onClick={() => setShown(entry)} />
    ),
  };
  const empty = [...Object.values(filter), sinceMs].some(Boolean) ? (
    <Empty icon={SearchX} title="No entry matches">
      Filters match whole values, such as <code>user:ann</code>, <code>delete</code> or <code>actor</code>.
    </Empty>
  ) : (
    <Empty icon={ScrollText} title="No entries">
      Nothing is recorded in the atespaces whose audit record you may list.
    </Empty>
  );
  return (
    <Page title="Audit" description="Who changed, read or was denied what, newest first.">
      <div className="audit-filters">
        {principal.box}
        {action.box}
        {resource.box}
        {name.box}
        <AtespaceSelect value={atespace} onChange={setAtespace} />
        <FilterSelect
          label="Outcome"
          all="All outcomes"
          options={Object.keys(outcomes)}
          textOf={sentenceCase}
          value={outcome}
          onChange={setOutcome}
        />
        <FilterSelect
          label="Period"
          all="Any time"
          options={Object.keys(periodHours)}
          textOf={(unit) => `The last ${unit}`}
          value={period}
          onChange={setPeriod}
        />
      </div>
      <Card flush>
        <Loaded query={query}>
          {({ entries, nextPageToken }) => (
            <>
              <Table
                label="Audit entries"
                columns={[...columns, details]}
                rows={entries}
                keyOf={({ id }) => id}
                empty={empty}
              />
              <Pager paging={paging} nextPageToken={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
      {shown && <EntryDialog entry={shown} onClose={() => setShown(undefined)} />}
    </Page>
  );
}

function EntryDialog({ entry, onClose }: { entry: AuditEntry; onClose(): void }): ReactNode {
  const { action, resource, timestamp, principal, message, metadata } = entry;
  const lines = Object.entries(metadata).map(([key, value]) => `${key}: ${value}`);
  return (
    <Dialog title={`${sentenceCase(action)} ${resource} ${targetOf(entry)}`} onClose={onClose}>
      <div className="stack">
        <Facts
          facts={{
            Time: timestamp && timestampDate(timestamp).toISOString(),
            Principal: principal,
            Outcome: outcomeOf(entry),
            Message: plainText(message),
          }}
        />
        {lines.length > 0 && <pre>{plainText(lines.sort().join('\n'))}</pre>}
        <footer className="row end">
          <Button onClick={onClose}>Close</Button>
        </footer>
      </div>
    </Dialog>
  );
}
