import type { Style } from './lines.js';

type Look = { mark: string; style: Style };

const leaving: Look = { mark: '▼', style: 'magenta' };

/** By the state's short name. The marks tell them apart without colour. */
const looks: Record<string, Look> = {
  RUNNING: { mark: '●', style: 'green' },
  RESUMING: { mark: '▲', style: 'yellow' },
  SUSPENDED: { mark: '·', style: 'dim' },
  PAUSED: { mark: '○', style: 'cyan' },
  CRASHED: { mark: '×', style: 'red' },
};

/** Every other state is on the way out of a slot. */
export const lookOf = (state: string): Look => looks[state] ?? leaving;
