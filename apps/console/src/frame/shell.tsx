import { SearchX } from 'lucide-react';
import { type ReactNode, Suspense, useEffect, useRef, useState } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useFeed } from '../api/changes.js';
import { Card, Empty, Loading, Page } from '../components/index.js';
import { CrashBarrier } from './crash-barrier.js';
import { routes } from './routes.js';
import { ShortcutHelp, useShortcuts } from './shortcuts.js';
import { Sidebar } from './sidebar.js';

function NoSuchPage(): ReactNode {
  return (
    <Page title="Not found">
      <Card>
        <Empty icon={SearchX} title="There is no such page" action={<Link href="/">Go to the fleet</Link>} />
      </Card>
    </Page>
  );
}

function CurrentPage(): ReactNode {
  return (
    <Switch>
      {routes.map(({ path, component: Content }) => (
        <Route key={path} path={path}>
          <Content />
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}

export function Shell(): ReactNode {
  const [path] = useLocation();
  const [showsHelp, setShowsHelp] = useState(false);
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  const mayBegin = useFeed();
  useShortcuts(() => setShowsHelp(true));
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    // A tab or a terminal that has the focus keeps it.
    if (main.current?.contains(document.activeElement)) return;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  return (
    <div className="shell">
      <button type="button" className="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar onHelp={() => setShowsHelp(true)} />
      <main ref={main} tabIndex={-1}>
        <CrashBarrier path={path}>
          <Suspense fallback={<Loading />}>{mayBegin ? <CurrentPage /> : <Loading />}</Suspense>
        </CrashBarrier>
      </main>
      {showsHelp && <ShortcutHelp onClose={() => setShowsHelp(false)} />}
    </div>
  );
}
