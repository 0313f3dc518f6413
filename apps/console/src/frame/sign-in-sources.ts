// Where a token comes from without being typed: a link's code, this tab's storage, or another tab.
import { currentToken, session, signIn, signOut } from '../api/session.js';
import { recall, remember } from './storage.js';

type TabMessage = { type: 'ask' } | { type: 'token'; token: string } | { type: 'sign-out' };

const storageKey = 'torpor-token';
const otherTabsWaitMs = 150;

const tabs = new BroadcastChannel('torpor-session');
const tell = (message: TabMessage): void => tabs.postMessage(message);

function hear({ data }: MessageEvent<TabMessage>): void {
  const token = currentToken();
  if (data.type === 'ask' && token) tell({ type: 'token', token });
  if (data.type === 'token' && !token) signIn(data.token);
  if (data.type === 'sign-out') signOut();
}

export function signOutEverywhere(): void {
  tell({ type: 'sign-out' });
  signOut();
}

async function redeem(code: string): Promise<void> {
  const response = await fetch('/console/sign-in', { method: 'POST', headers: { 'torpor-code': code } });
  const { token, message } = await response.json();
  if (!response.ok) throw new Error(message);
  signIn(token);
}

function resume(why?: string): void {
  const token = recall('sessionStorage', storageKey);
  if (token) {
    if (token !== currentToken()) signIn(token);
    return;
  }
  tell({ type: 'ask' });
  setTimeout(() => currentToken() ?? signOut(why), otherTabsWaitMs);
}

/** Returns whether the address had a code. */
function followLink(): boolean {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (!code) return false;
  history.replaceState(null, '', location.pathname + location.search);
  redeem(encodeURIComponent(code)).catch((error: Error) => resume(error.message));
  return true;
}

export function startSession(): void {
  session.subscribe(() => remember('sessionStorage', storageKey, currentToken()));
  tabs.addEventListener('message', hear);
  // A link that is opened in a tab which shows the console already loads nothing.
  addEventListener('hashchange', followLink);
  if (!followLink()) resume();
}
