import './xterm-styles.js';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { toast } from '../../components/index.js';
import type { Ref } from '../../format.js';
import { Shell } from './shell.js';

export type Emulator = { shell: Shell; focus(): void; dispose(): void };

const resizeRestMs = 100;

/** Dark in both themes, which is what programs choose their colours for. */
const theme = {
  background: '#0b0c10',
  foreground: '#e2e4ec',
  cursor: '#a5a1ff',
  selectionBackground: '#a5a1ff55',
  red: '#ff8791',
  green: '#4fd6a0',
  yellow: '#f5b950',
  blue: '#7aa7ff',
  magenta: '#c9a1ff',
  cyan: '#5ed3e0',
};

/** Starts a shell in the element. A terminal takes Tab for itself, so Ctrl-] calls `onLeave`. */
export function openEmulator(element: HTMLElement, actor: Ref, onLeave: () => void): Emulator {
  const terminal = new Terminal({
    theme,
    fontFamily: getComputedStyle(element).getPropertyValue('--mono'),
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    // An actor's output leads nowhere.
    linkHandler: { activate: () => {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  fit.fit();

  const shell = new Shell(actor, {
    size: () => ({ rows: terminal.rows, columns: terminal.cols }),
    show: (output) => new Promise((resolve) => terminal.write(output, resolve)),
    warn: (message) => toast(message, 'bad'),
  });
  terminal.onData((text) => shell.type(new TextEncoder().encode(text)));
  terminal.onBinary((text) => shell.type(Uint8Array.from(text, (character) => character.charCodeAt(0))));
  terminal.onResize(() => shell.resize());
  terminal.attachCustomKeyEventHandler(({ ctrlKey, key }) => {
    const leaves = ctrlKey && key === ']';
    if (leaves) onLeave();
    return !leaves;
  });

  let resizing: number | undefined;
  const observer = new ResizeObserver(() => {
    clearTimeout(resizing);
    // It has no width while another tab is shown.
    resizing = window.setTimeout(() => element.clientWidth > 0 && fit.fit(), resizeRestMs);
  });
  observer.observe(element);

  void shell.connect();
  terminal.focus();
  return {
    shell,
    focus: () => terminal.focus(),
    dispose() {
      observer.disconnect();
      clearTimeout(resizing);
      shell.close();
      terminal.dispose();
    },
  };
}
