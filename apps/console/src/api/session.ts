import { Store } from '../store.js';

export type Session =
  { phase: 'starting' } | { phase: 'signed-out'; why?: string } | { phase: 'signed-in'; token: string };

export const session = new Store<Session>({ phase: 'starting' });

export function currentToken(): string | undefined {
  const current = session.get();
  return current.phase === 'signed-in' ? current.token : undefined;
}

export const signIn = (token: string): void => session.set({ phase: 'signed-in', token });

export const signOut = (why?: string): void => session.set({ phase: 'signed-out', why });
