import { type ReactNode, useEffect, useEffectEvent, useRef } from 'react';
import { useLocation } from 'wouter';
import { Button, Dialog } from '../components/index.js';
import { sections } from './routes.js';

const takesKeys = 'input, textarea, select, dialog';

export function useShortcuts(showHelp: () => void): void {
  const [, navigate] = useLocation();
  const previousKey = useRef('');
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || (target instanceof Element && target.closest(takesKeys))) return;
    const section = previousKey.current === 'g' && sections.find((candidate) => candidate.key === key);
    previousKey.current = section ? '' : key;
    if (section) navigate(section.path);
    else if (key === '/') document.querySelector<HTMLElement>('main input[type=search]')?.focus();
    else if (key === '?') showHelp();
    else return;
    event.preventDefault();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKey(event);
    document.addEventListener('keydown', listener);
    return () => document.removeEventListener('keydown', listener);
  }, []);
}

export function ShortcutHelp({ onClose }: { onClose(): void }): ReactNode {
  const shortcuts = [
    ...sections.map(({ title, key }) => ({ title, keys: ['g', key] })),
    { title: 'Search', keys: ['/'] },
    { title: 'This list', keys: ['?'] },
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <div className="stack">
        <dl className="shortcuts">
          {shortcuts.map(({ title, keys }) => (
            <div key={title} className="row between">
              <dt>{title}</dt>
              <dd>
                <kbd>{keys[0]}</kbd> {keys[1] && <kbd>{keys[1]}</kbd>}
              </dd>
            </div>
          ))}
        </dl>
        <footer className="row end">
          <Button onClick={onClose}>Close</Button>
        </footer>
      </div>
    </Dialog>
  );
}
