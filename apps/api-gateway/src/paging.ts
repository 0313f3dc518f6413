import { createHash } from 'node:crypto';
import { type Ref, refOf } from '#domain';
import { TorporError } from '#errors';
import type { Page, PageQuery } from '#projections';
import { currentScope } from './access/current-call.js';

type ListRequest = {
  $typeName: string;
  pageSize: number;
  pageToken: string;
  atespace?: string;
  worker?: Ref;
  filter?: object;
};

const largestPage = 1000;

export const invalidPageToken = (issuer = 'this method'): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_PAGE_TOKEN',
    message: `page_token: was not issued by ${issuer}. Send an empty one to start again.`,
  });

/** Answers one page of a list. A token holds the last key, and a checksum that binds it to its list. */
export async function paged<State, View extends { metadata?: Ref }>(
  request: ListRequest,
  fetch: (query: PageQuery) => Promise<Page<State>>,
  view: (state: State) => View,
): Promise<{ items: View[]; nextPageToken: string }> {
  const { records, more } = await fetch({
    atespace: request.atespace,
    within: currentScope(),
    after: request.pageToken ? readToken(request) : undefined,
    limit: Math.min(request.pageSize || largestPage, largestPage),
  });
  const items = records.map(view);
  return { items, nextPageToken: more ? tokenFor(request, refOf(items.at(-1)?.metadata)) : '' };
}

function tokenFor(request: ListRequest, { atespace, name }: Ref): string {
  const list = [request.$typeName, request.atespace, request.worker?.name ?? request.filter];
  const checksum = createHash('sha256')
    .update(JSON.stringify([list, atespace, name]))
    .digest('hex');
  return Buffer.from(`${atespace}/${name}/${checksum.slice(0, 12)}`).toString('base64url');
}

function readToken(request: ListRequest): Ref {
  const [atespace = '', name = ''] = Buffer.from(request.pageToken, 'base64url').toString().split('/');
  const isKey = /^[a-z0-9-]+$/.test(atespace + name);
  if (isKey && tokenFor(request, { atespace, name }) === request.pageToken) return { atespace, name };
  throw invalidPageToken('this method for this filter');
}
