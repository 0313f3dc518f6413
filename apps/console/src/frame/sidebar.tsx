import { Keyboard, LogOut } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { type FeedState, feedState } from '../api/changes.js';
import { api } from '../api/client.js';
import { useLiveQuery } from '../api/queries.js';
import { Badge, Button, type Tone } from '../components/index.js';
import { useStore } from '../store.js';
import logo from './logo.svg';
import { sections } from './routes.js';
import { signOutEverywhere } from './sign-in-sources.js';
import { ThemeSwitch } from './theme.js';

const feedBadges: Record<FeedState, [Tone, string]> = {
  connecting: ['plain', 'Starting'],
  live: ['good', 'Live'],
  partial: ['plain', 'Polling'],
  lost: ['busy', 'Offline'],
  forbidden: ['plain', 'Polling'],
};

export function Sidebar({ onHelp }: { onHelp(): void }): ReactNode {
  const [current] = useLocation();
  const [tone, feedText] = feedBadges[useStore(feedState)];
  const { data: me } = useLiveQuery({
    queryKey: ['me'],
    queryFn: () => api.access.whoAmI({}),
    follows: { kinds: [] },
  });
  const isCurrent = (path: string): boolean => current === path || current.startsWith(`${path}/`);
  return (
    <aside className="sidebar">
      <div className="brand">
        <img src={logo} alt="" width={26} height={26} />
        Torpor
        <span role="status" aria-label="Event stream">
          <Badge tone={tone}>{feedText}</Badge>
        </span>
      </div>
      <nav aria-label="Sections">
        {sections.map(({ path, title, icon: Icon }) => (
          <Link key={path} href={path} aria-current={isCurrent(path) ? 'page' : undefined}>
            <Icon size={16} aria-hidden />
            {title}
          </Link>
        ))}
      </nav>
      <footer>
        <div className="row between">
          <ThemeSwitch />
          <Button variant="quiet" icon={Keyboard} aria-label="Keyboard shortcuts" onClick={onHelp} />
        </div>
        <div className="row between user">
          <span>{me?.principal.replace(/^user:/, '')}</span>
          <Button variant="quiet" icon={LogOut} aria-label="Sign out" onClick={signOutEverywhere} />
        </div>
      </footer>
    </aside>
  );
}
