import { ArrowDown, ScrollText, SearchX } from 'lucide-react';
import { memo, type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { LogStream } from '#protocol/public';
import {
  Badge,
  Button,
  Card,
  Empty,
  Failure,
  FilterSelect,
  Loading,
  SearchBox,
} from '../../components/index.js';
import { formatBytes, formatCount, type Ref } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { useStore } from '../../store.js';
import { type LogRow, mostRows } from './log-rows.js';
import { LogTail } from './log-tail.js';
import './logs.css';

type Props = { kind: 'actor' | 'actorTemplate'; source: Ref };

const streams: Record<string, LogStream> = { stdout: LogStream.STDOUT, stderr: LogStream.STDERR };

const badges = {
  loading: null,
  live: <Badge tone="good">Following</Badge>,
  reconnecting: <Badge tone="busy">Reconnecting</Badge>,
  ended: <Badge>Ended</Badge>,
};

export function LogView({ kind, source: { atespace, name } }: Props): ReactNode {
  const [container, setContainer] = useState('');
  const [stream, setStream] = useState('');
  const [search, setSearch] = useState('');
  const [attempt, setAttempt] = useState(0);
  const tail = useMemo(
    () =>
      new LogTail({ source: { case: kind, value: { atespace, name } }, container, stream: streams[stream] }),
    [kind, atespace, name, container, stream],
  );
  useEffect(() => tail.follow(), [tail, attempt]);
  const { phase, rows, containers, error } = useStore(tail.state);
  const wanted = search.toLowerCase();
  const shown = wanted ? rows.filter(({ text }) => plainText(text).toLowerCase().includes(wanted)) : rows;

  function content(): ReactNode {
    if (error) return <Failure error={error} onRetry={() => setAttempt(attempt + 1)} />;
    if (phase === 'loading') return <Loading />;
    if (shown.length > 0) return <Lines rows={shown} namesContainers={!container && containers.length > 1} />;
    if (search || stream || container) return <Empty icon={SearchX} title="No line matches" />;
    return (
      <Empty icon={ScrollText} title="No output">
        What its programs print appears here. Reading it wakes nothing.
      </Empty>
    );
  }

  return (
    <Card flush>
      <div className="toolbar">
        <SearchBox label="Search these lines" value={search} onChange={setSearch} />
        {(container || containers.length > 1) && (
          <FilterSelect
            label="Container"
            all="All containers"
            options={containers}
            value={container}
            onChange={setContainer}
          />
        )}
        <FilterSelect
          label="Stream"
          all="Both streams"
          options={Object.keys(streams)}
          value={stream}
          onChange={setStream}
        />
        <span role="status">{badges[phase]}</span>
      </div>
      {content()}
      {rows.length === mostRows && (
        <footer className="pager muted">
          <span>
            These are the last {formatCount(mostRows)} lines. <code>torpor logs</code> has more.
          </span>
        </footer>
      )}
    </Card>
  );
}

/** It keeps the newest line in sight. That stops while its reader has scrolled up. */
function Lines({ rows, namesContainers }: { rows: LogRow[]; namesContainers: boolean }): ReactNode {
  const pane = useRef<HTMLDivElement>(null);
  const [isAtEnd, setIsAtEnd] = useState(true);
  useLayoutEffect(() => {
    if (isAtEnd) pane.current?.scrollTo(0, pane.current.scrollHeight);
  });
  return (
    <div className="log">
      <div
        ref={pane}
        role="log"
        aria-label="Output"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard.
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          setIsAtEnd(scrollHeight - scrollTop - clientHeight < 8)
        }
      >
        {rows.map((row) => (
          <Line key={row.key} row={row} namesContainer={namesContainers} />
        ))}
      </div>
      {!isAtEnd && (
        <Button icon={ArrowDown} onClick={() => setIsAtEnd(true)}>
          Newest
        </Button>
      )}
    </div>
  );
}

const clock = new Intl.DateTimeFormat('en', {
  month: 'short',
  day: '2-digit',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

const Line = memo(({ row, namesContainer }: { row: LogRow; namesContainer: boolean }): ReactNode => {
  const { timeMs, container, stream, text, droppedBytes } = row;
  const className = droppedBytes ? 'dropped' : stream === LogStream.STDERR ? 'stderr' : undefined;
  return (
    <div className={className}>
      <time>{clock.format(timeMs)}</time>
      {namesContainer && <span className="muted">{container}</span>}
      <samp>
        {droppedBytes
          ? `${formatBytes(droppedBytes)} of output came too fast, and is lost.`
          : plainText(text)}
      </samp>
    </div>
  );
});
