import { Code } from '@connectrpc/connect';
import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, Inbox, Lock, type LucideIcon, SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { hasCode, isPassing, messageOf } from '../api/failures.js';
import type { Tone } from './badge.js';
import { Button } from './button.js';

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

type EmptyProps = { icon?: LucideIcon; title: string; action?: ReactNode; children?: ReactNode };

export function Empty({ icon: Icon = Inbox, title, action, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon size={20} aria-hidden />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

function headingOf(error: unknown): Pick<EmptyProps, 'icon' | 'title'> {
  if (hasCode(error, Code.PermissionDenied)) return { icon: Lock, title: 'You may not see this' };
  if (hasCode(error, Code.NotFound)) return { icon: SearchX, title: 'Not found' };
  if (hasCode(error, Code.InvalidArgument)) return { icon: CircleAlert, title: 'That is not valid' };
  return { icon: CircleAlert, title: 'This could not be loaded' };
}

export function Failure({ error, onRetry }: { error: unknown; onRetry?(): void }): ReactNode {
  const mayPass = !hasCode(error, Code.PermissionDenied, Code.NotFound, Code.InvalidArgument);
  return (
    <div role="alert">
      <Empty
        {...headingOf(error)}
        action={onRetry && mayPass && <Button onClick={onRetry}>Try again</Button>}
      >
        {messageOf(error)}
      </Empty>
    </div>
  );
}

export function Notice({ tone = 'bad', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <p className={`notice tone-${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
      {children}
    </p>
  );
}

type LoadedProps<Data> = { query: UseQueryResult<Data>; children(data: Data): ReactNode };

/** A query's loading state, its failure, or its data. Data outlasts an outage, with a warning. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): ReactNode {
  const { data, error, refetch } = query;
  if (error && (data === undefined || !isPassing(error)))
    return <Failure error={error} onRetry={() => void refetch()} />;
  if (data === undefined) return <Loading />;
  return (
    <>
      {error && <Notice tone="busy">This may be out of date. {messageOf(error)}</Notice>}
      {children(data)}
    </>
  );
}
