import { endsWithin, pause } from '#concurrency';
import { hasCode, messageOf } from '#errors';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { plainText } from '../live/lines.js';
import { hasScreen, onScreen, screenSize } from '../live/screen.js';
import { write } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';
import { reader, type Scope } from './reading.js';
import { topView } from './view.js';

type TopFlags = Flags & Scope & { interval: number; once?: boolean };

const printedActors = 100;
const shortestIntervalMs = 200;
const slowAnswerMs = 5000;

export const top = run<TopFlags>(async (session) => {
  const { flags } = session;
  if (session.format)
    throw badInput(
      `"top" is for people. For ${session.format}, use "torpor get workers" and "torpor get actors".`,
    );
  const read = reader(flags);
  if (flags.once || !hasScreen()) {
    const size = { columns: 80, rows: Number.POSITIVE_INFINITY };
    await write(plainText(topView(await read(session.client, printedActors), flags, size)));
    return;
  }

  let reading = await read(session.client, screenSize().rows);
  let trouble: string | undefined;
  const stop = stopSignal();
  await onScreen(
    (size) => topView(reading, flags, size, trouble),
    async () => {
      while (!stop.aborted) {
        try {
          await pause(Math.max(flags.interval, shortestIntervalMs), stop);
          const next = read(session.client, screenSize().rows, stop);
          if (!(await endsWithin(next, slowAnswerMs))) trouble = 'The server is slow to answer.';
          reading = await next;
          trouble = undefined;
        } catch (error) {
          if (hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED')) throw error;
          trouble = messageOf(error);
          session.forgetAddress();
        }
      }
    },
  );
});
