import { Play, SquareTerminal, X } from 'lucide-react';
import { type ReactNode, type RefObject, useEffect, useRef, useState } from 'react';
import { Badge, Button, Card, Empty, Notice } from '../../components/index.js';
import type { Ref } from '../../format.js';
import { useStore } from '../../store.js';
import { type Emulator, openEmulator } from './emulator.js';
import './terminal.css';

/** It starts nothing until it is asked to, so that following a link wakes no actor. */
export function TerminalView({ actor }: { actor: Ref }): ReactNode {
  const [shells, setShells] = useState(0);
  const openAnother = (): void => setShells(shells + 1);
  return (
    <Card flush>
      {shells > 0 ? (
        <Session key={shells} {...actor} onAnother={openAnother} />
      ) : (
        <Empty
          icon={SquareTerminal}
          title="Work inside this actor"
          action={
            <Button variant="primary" onClick={openAnother}>
              Open a shell
            </Button>
          }
        >
          A shell wakes the actor, and keeps it awake until you leave its page.
        </Empty>
      )}
    </Card>
  );
}

function Session({ atespace, name, onAnother }: Ref & { onAnother(): void }): ReactNode {
  const screen = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  const [emulator, setEmulator] = useState<Emulator>();
  useEffect(() => {
    if (!screen.current) return undefined;
    const opened = openEmulator(screen.current, { atespace, name }, () => button.current?.focus());
    setEmulator(opened);
    return opened.dispose;
  }, [atespace, name]);
  return (
    <>
      <div className="terminal-bar">
        {emulator && <Controls emulator={emulator} button={button} onAnother={onAnother} />}
      </div>
      <div className="terminal-frame">
        <div ref={screen} />
      </div>
    </>
  );
}

type ControlsProps = { emulator: Emulator; button: RefObject<HTMLButtonElement | null>; onAnother(): void };

const badges = {
  connecting: <Badge tone="busy">Connecting</Badge>,
  open: <Badge tone="good">Connected</Badge>,
  reconnecting: <Badge tone="busy">Reconnecting</Badge>,
  asleep: <Badge tone="asleep">Asleep</Badge>,
  ended: <Badge>Ended</Badge>,
};

function Controls({ emulator: { shell, focus }, button, onAnother }: ControlsProps): ReactNode {
  const state = useStore(shell.state);
  const { phase } = state;
  function wake(): void {
    void shell.connect();
    focus();
  }
  const closing = { icon: X, children: 'Close', onClick: () => shell.close() };
  const action = {
    connecting: closing,
    open: closing,
    reconnecting: closing,
    asleep: { icon: Play, children: 'Wake it and go on', onClick: wake },
    ended: { icon: SquareTerminal, children: 'Open a new shell', onClick: onAnother },
  }[phase];
  return (
    <>
      <div className="row" role="status">
        {badges[phase]}
        {phase === 'open' && (
          <span className="muted">
            <kbd>Ctrl</kbd> <kbd>]</kbd> leaves the terminal.
          </span>
        )}
        {phase === 'asleep' && (
          <span className="muted">The actor was put to sleep, and its shell with it.</span>
        )}
        {phase === 'ended' &&
          (state.hasFailed ? <Notice>{state.why}</Notice> : <span className="muted">{state.why}</span>)}
      </div>
      <Button ref={button} {...action} />
    </>
  );
}
