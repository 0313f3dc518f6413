import { formatLine, type Line, type Size } from './lines.js';

// The alternate screen, with no cursor and no wrapping: a wide character must not push a line onto the next.
const enter = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const leave = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const frameMs = 100;

export const hasScreen = (): boolean => process.stdout.isTTY === true && process.env.TERM !== 'dumb';

export const screenSize = (): Size => ({
  columns: process.stdout.columns || 80,
  rows: process.stdout.rows || 24,
});

/** Keeps what is typed off the screen, and makes q and Ctrl-C a SIGINT. Returns how to undo that. */
function takeKeyboard(): () => void {
  const { stdin } = process;
  if (!stdin.isTTY) return () => undefined;
  const onKeys = (keys: Buffer): void => {
    if (keys.includes('q') || keys.includes('\x03')) process.kill(process.pid, 'SIGINT');
  };
  // A terminal that has hung up refuses every change of mode.
  stdin.on('error', () => undefined);
  stdin.setRawMode(true).on('data', onKeys);
  return () => stdin.setRawMode(false).off('data', onKeys).pause();
}

/** Shows a view on the whole terminal until the work ends, and then leaves the terminal as it was. */
export async function onScreen(view: (size: Size) => Line[], work: () => Promise<void>): Promise<void> {
  const { stdout } = process;
  const colour = stdout.hasColors();
  let shown = '';
  const draw = (): void => {
    const size = screenSize();
    const lines = view(size).slice(0, size.rows);
    // Erasing after a line that fills its row would take its last character.
    const rows = Array.from({ length: size.rows }, (_, row) => {
      return `\x1b[${row + 1}H\x1b[K${formatLine(lines[row] ?? [], { columns: size.columns, colour })}`;
    });
    const frame = rows.join('');
    if (frame !== shown) stdout.write(frame);
    shown = frame;
  };
  const releaseKeyboard = takeKeyboard();
  const timer = setInterval(draw, frameMs);
  const restore = (): void => {
    clearInterval(timer);
    stdout.write(leave);
    releaseKeyboard();
  };
  process.once('exit', restore);
  stdout.write(enter);
  try {
    draw();
    await work();
  } finally {
    process.off('exit', restore);
    restore();
  }
}
