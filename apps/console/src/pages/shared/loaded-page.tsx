import { Code } from '@connectrpc/connect';
import type { UseQueryResult } from '@tanstack/react-query';
import { type ComponentProps, Fragment, type ReactNode } from 'react';
import { hasCode, messageOf } from '../../api/failures.js';
import { Card, Loaded, Notice, Page } from '../../components/index.js';

type Props<Data> = Pick<ComponentProps<typeof Page>, 'title' | 'parent'> & {
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
};

/** The page of one resource. It may hold a shell, so it stays unless the resource or the right to it has gone. */
export function LoadedPage<Data>({ title, parent, query, children }: Props<Data>): ReactNode {
  const { data, error } = query;
  if (data === undefined || hasCode(error, Code.NotFound, Code.PermissionDenied)) {
    return (
      <Page title={title} parent={parent}>
        <Card flush>
          <Loaded query={query}>{() => null}</Loaded>
        </Card>
      </Page>
    );
  }
  // By its key, a dialog that is open does not pass to another resource when the browser goes back.
  return (
    <Fragment key={title}>
      {error && <Notice tone="busy">This may be out of date. {messageOf(error)}</Notice>}
      {children(data)}
    </Fragment>
  );
}
