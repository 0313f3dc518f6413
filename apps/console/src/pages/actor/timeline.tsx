import { Code } from '@connectrpc/connect';
import { keepPreviousData, type QueryFunctionContext } from '@tanstack/react-query';
import { Camera, GitFork, History, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type GetHistoryResponse, type Point, PointCause, SnapshotContentScope } from '#protocol/public';
import { api } from '../../api/client.js';
import { hasCode } from '../../api/failures.js';
import { queries, useLiveQuery } from '../../api/queries.js';
import { Ago, Badge, Button, Card, DialogButton, Empty, Loaded, type Tone } from '../../components/index.js';
import { formatBytes, formatMs, type Ref, sentenceCase } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { type Happening, momentsOf } from './moments.js';
import { CheckpointDialog, ForgetDialog, ForkDialog, RewindDialog } from './point-dialogs.js';
import './timeline.css';

const [firstLimit, lastLimit] = [60, 960];

type Story = Pick<GetHistoryResponse, 'entries' | 'points' | 'currentPoint' | 'more'> & {
  isDenied?: boolean;
};

/** Events take the verb `watch`. Whoever lacks it still sees the points, and is not denied again at each fetch. */
async function storyOf(
  actor: Ref,
  limit: number,
  { queryKey, signal }: QueryFunctionContext,
): Promise<Story> {
  try {
    if (!queries.getQueryData<Story>(queryKey)?.isDenied)
      return await api.timeline.getHistory({ actor, limit }, { signal });
  } catch (error) {
    if (!hasCode(error, Code.PermissionDenied)) throw error;
  }
  const { points, currentPoint } = await api.timeline.listPoints({ actor }, { signal });
  return { entries: [], points, currentPoint, more: false, isDenied: true };
}

export function Timeline({ actor }: { actor: Ref }): ReactNode {
  const [limit, setLimit] = useState(firstLimit);
  const [onlyPoints, setOnlyPoints] = useState(false);
  const query = useLiveQuery({
    queryKey: ['history', actor, limit],
    queryFn: (context) => storyOf(actor, limit, context),
    placeholderData: keepPreviousData,
    follows: {
      kinds: ['actor', 'point'],
      atespace: actor.atespace,
      // A point is not named after its actor.
      when: ({ kind, name }) => kind === 'point' || name === actor.name,
    },
  });
  return (
    <Card flush>
      <div className="toolbar row between">
        {query.data?.isDenied ? (
          <span className="muted">You may see its points, but not watch its events.</span>
        ) : (
          <div className="segmented">
            <Button variant="quiet" aria-pressed={!onlyPoints} onClick={() => setOnlyPoints(false)}>
              Everything
            </Button>
            <Button variant="quiet" aria-pressed={onlyPoints} onClick={() => setOnlyPoints(true)}>
              Points only
            </Button>
          </div>
        )}
        <div className="row">
          <DialogButton icon={GitFork} dialog={(close) => <ForkDialog actor={actor} onClose={close} />}>
            Fork now
          </DialogButton>
          <DialogButton icon={Camera} dialog={(close) => <CheckpointDialog actor={actor} onClose={close} />}>
            Checkpoint
          </DialogButton>
        </div>
      </div>
      <Loaded query={query}>
        {({ entries, points, currentPoint, more }) => {
          const moments = momentsOf(onlyPoints ? [] : entries, points);
          if (moments.length === 0) return <NoPoints />;
          return (
            <>
              <ol className="timeline" aria-label="Timeline">
                {moments.map((moment) =>
                  'point' in moment ? (
                    <PointRow
                      key={moment.key}
                      actor={actor}
                      point={moment.point}
                      isCurrent={moment.key === currentPoint}
                    />
                  ) : (
                    <HappeningRow key={moment.key} {...moment.happening} />
                  ),
                )}
              </ol>
              {more && !onlyPoints && (
                <footer className="pager">
                  <span className="muted">
                    Earlier events are left out. <code>torpor events</code> has all.
                  </span>
                  {limit < lastLimit && (
                    <Button busy={query.isPlaceholderData} onClick={() => setLimit(4 * limit)}>
                      Show more
                    </Button>
                  )}
                </footer>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function NoPoints(): ReactNode {
  return (
    <Empty icon={Camera} title="No points yet">
      A point is a saved state to rewind to or fork from. A checkpoint makes one, and the setting{' '}
      <code>keepSnapshots</code> one at each suspend.
    </Empty>
  );
}

function toneOf(type: string): Tone {
  if (/Crashed|Aborted|Failed/.test(type)) return 'bad';
  if (type.endsWith('Started')) return 'busy';
  if (type === 'ActorResumed') return 'good';
  return /Suspended|Paused/.test(type) ? 'asleep' : 'plain';
}

function HappeningRow({ type, time, principal, detail, tookMs }: Happening): ReactNode {
  return (
    <li className={`tone-${toneOf(type)}`}>
      <Ago time={time} />
      <span className="mark" />
      <div className="row between">
        <p>
          <strong>{sentenceCase(type.replace(/^Actor/, '').replace(/\B[A-Z]/g, '_$&'))}</strong>{' '}
          <span className="muted">{plainText(detail)}</span>
        </p>
        <small className="muted">{[tookMs && formatMs(tookMs), principal].filter(Boolean).join(' · ')}</small>
      </div>
    </li>
  );
}

const causes: Record<PointCause, string> = {
  [PointCause.UNSPECIFIED]: '',
  [PointCause.CHECKPOINT]: 'Checkpoint',
  [PointCause.REWIND]: 'Before a rewind',
  [PointCause.FORK]: 'Source of a fork',
  [PointCause.UPGRADE]: 'Before an upgrade',
  [PointCause.SUSPEND]: 'At a suspend',
  [PointCause.PERIODIC]: 'Periodic',
  [PointCause.EARLIER]: 'Earlier snapshot',
};

function contentOf({ scope, bytes }: Point): string {
  if (!scope) return 'before its first run';
  return `${scope === SnapshotContentScope.FULL ? 'memory and files' : 'files only'}, ${formatBytes(bytes)}`;
}

function PointRow({ actor, point, isCurrent }: { actor: Ref; point: Point; isCurrent: boolean }): ReactNode {
  const { id, name, note, cause, principal, time } = point;
  const subject = { actor, point };
  return (
    <li className="point tone-asleep">
      <Ago time={time} />
      <span className="mark">
        <Camera size={13} aria-hidden />
      </span>
      <div className="row between">
        <div>
          <p className="row">
            <strong>Point {id}</strong>
            {name && <code>{name}</code>}
            {isCurrent && <Badge tone="asleep">Last snapshot</Badge>}
          </p>
          {note && <p>{plainText(note)}</p>}
          <small className="muted">
            {[causes[cause], contentOf(point), principal].filter(Boolean).join(' · ')}
          </small>
        </div>
        <div className="row">
          <DialogButton
            icon={History}
            aria-label={`Rewind to point ${id}`}
            dialog={(close) => <RewindDialog {...subject} onClose={close} />}
          >
            Rewind
          </DialogButton>
          <DialogButton
            icon={GitFork}
            aria-label={`Fork from point ${id}`}
            dialog={(close) => <ForkDialog {...subject} onClose={close} />}
          >
            Fork
          </DialogButton>
          <DialogButton
            variant="quiet"
            icon={Trash2}
            aria-label={`Delete point ${id}`}
            dialog={(close) => <ForgetDialog {...subject} onClose={close} />}
          />
        </div>
      </div>
    </li>
  );
}
