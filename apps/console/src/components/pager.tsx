import { ChevronLeft, ChevronRight } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Button } from './button.js';

export type Paging = {
  pageToken: string;
  /** From 0. */
  index: number;
  forward(nextPageToken: string): void;
  back(): void;
};

/** The place in a list. It returns to the first page when the filter changes, since a token is for one filter. */
export function usePaging(filter: unknown): Paging {
  const key = JSON.stringify(filter);
  const [place, setPlace] = useState<{ key: string; tokens: string[] }>({ key, tokens: [] });
  if (place.key !== key) setPlace({ key, tokens: [] });
  const tokens = place.key === key ? place.tokens : [];
  return {
    pageToken: tokens.at(-1) ?? '',
    index: tokens.length,
    forward: (token) => tokens.includes(token) || setPlace({ key, tokens: [...tokens, token] }),
    back: () => setPlace({ key, tokens: tokens.slice(0, -1) }),
  };
}

type Props = { paging: Paging; nextPageToken: string; children?: ReactNode };

/** Goes under a table. Its children say what is shown. */
export function Pager({ paging, nextPageToken, children }: Props): ReactNode {
  const hasPages = paging.index > 0 || nextPageToken !== '';
  if (!hasPages && !children) return null;
  return (
    <footer className="pager">
      <span className="muted">{children}</span>
      {hasPages && (
        <nav className="row" aria-label="Pages">
          <span className="muted">Page {paging.index + 1}</span>
          <Button
            icon={ChevronLeft}
            aria-label="Previous page"
            disabled={!paging.index}
            onClick={paging.back}
          />
          <Button
            icon={ChevronRight}
            aria-label="Next page"
            disabled={!nextPageToken}
            onClick={() => paging.forward(nextPageToken)}
          />
        </nav>
      )}
    </footer>
  );
}
