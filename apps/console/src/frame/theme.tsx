import { Monitor, Moon, Sun } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from '../components/index.js';
import { Store, useStore } from '../store.js';
import { recall, remember } from './storage.js';

const storageKey = 'torpor-theme';
const choices = [
  { name: 'light', label: 'Light theme', icon: Sun },
  { name: 'dark', label: 'Dark theme', icon: Moon },
  { name: 'system', label: "The system's theme", icon: Monitor },
];

const theme = new Store(recall('localStorage', storageKey) ?? 'system');
document.documentElement.dataset.theme = theme.get();

function choose(name: string): void {
  document.documentElement.dataset.theme = name;
  remember('localStorage', storageKey, name);
  theme.set(name);
}

export function ThemeSwitch(): ReactNode {
  const current = useStore(theme);
  return (
    <div className="segmented">
      {choices.map(({ name, label, icon }) => (
        <Button
          key={name}
          variant="quiet"
          icon={icon}
          aria-label={label}
          aria-pressed={name === current}
          onClick={() => choose(name)}
        />
      ))}
    </div>
  );
}
