import { type CommandInfo, ListCommandsResponseSchema } from '#sdk';
import { run } from '../commands/run.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';
import { ageOf } from '../output/units.js';
import { type PlaceFlags, placeOf } from './places.js';

function stateOf({ exit, background }: CommandInfo): string {
  if (!exit) return background ? 'RUNNING' : 'FOREGROUND';
  return exit.timedOut ? 'TIMED_OUT' : exit.signal ? 'KILLED' : 'EXITED';
}

const columns: Columns<CommandInfo> = {
  ID: ({ id }) => id,
  CONTAINER: ({ container }) => container,
  STATE: stateOf,
  CODE: ({ exit }) => exit?.code,
  AGE: ({ startTime }) => ageOf(startTime),
  COMMAND: ({ args }) =>
    args
      .map((arg) => (/^[^\s"]+$/.test(arg) ? arg : JSON.stringify(arg)))
      .join(' ')
      .slice(0, 100),
};

export const list = run<PlaceFlags>(async ({ client, flags, format }, [name = '']) => {
  const response = await client.exec.listCommands(placeOf(name, flags));
  if (format) await printMessage(ListCommandsResponseSchema, response, format, { alwaysEmitImplicit: true });
  else if (response.commands.length > 0) process.stdout.write(formatTable(columns, response.commands));
  else remark('No commands found.');
});

export const kill = run<PlaceFlags & { signal: string }>(async ({ client, flags }, [name = '', ...ids]) => {
  for (const id of ids) {
    await client.exec.signalCommand({ ...placeOf(name, flags), id, signal: flags.signal });
    say(`command ${id} ${flags.signal === 'SIGKILL' ? 'killed' : 'signalled'}`);
  }
});
