import { CircleAlert, CircleCheck, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { session } from '../api/session.js';
import { Store, useStore } from '../store.js';
import { Button } from './button.js';

type Toast = { id: number; message: string; tone: 'good' | 'bad' };

const mostToasts = 4;
const shownMs = 4000;
const toasts = new Store<Toast[]>([]);
let lastId = 0;

session.subscribe(() => toasts.set([]));

const dismiss = (id: number): void => toasts.set(toasts.get().filter((other) => other.id !== id));

/** A failure stays until it is dismissed. */
export function toast(message: string, tone: Toast['tone'] = 'good'): void {
  const id = ++lastId;
  toasts.set([...toasts.get(), { id, message, tone }].slice(-mostToasts));
  if (tone === 'good') setTimeout(() => dismiss(id), shownMs);
}

export function Toasts(): ReactNode {
  return (
    <div className="toasts" aria-live="polite">
      {useStore(toasts).map(({ id, message, tone }) => (
        <div key={id} className={`toast tone-${tone}`}>
          {tone === 'good' ? <CircleCheck size={16} aria-hidden /> : <CircleAlert size={16} aria-hidden />}
          <p>{message}</p>
          <Button variant="quiet" icon={X} aria-label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
