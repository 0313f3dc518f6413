import type { ReactNode } from 'react';
import { Router } from 'wouter';
import { session } from '../api/session.js';
import { Loading, Toasts } from '../components/index.js';
import { useStore } from '../store.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';

export function App(): ReactNode {
  const current = useStore(session);
  if (current.phase === 'starting') return <Loading />;
  if (current.phase === 'signed-out') return <SignIn why={current.why} />;
  return (
    <Router base="/console" key={current.token}>
      <Shell />
      <Toasts />
    </Router>
  );
}
