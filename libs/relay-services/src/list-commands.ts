import { unlessAborted } from '#concurrency';
import type { CommandInfo } from '#protocol';
import { Channel } from './channel.js';
import { commandFailures, decodeCommand } from './commands.js';
import type { Door } from './door.js';
import { garbled, Type } from './messages.js';

const maxListed = 256;

export async function listCommands(door: Door): Promise<CommandInfo[]> {
  const channel = new Channel(await door.open(), commandFailures());
  try {
    void channel.send(Type.listCommands);
    for (const commands: CommandInfo[] = []; commands.length <= maxListed; ) {
      const answer = (await unlessAborted(channel.receive(), door.signal)).expect(Type.command, Type.done);
      if (answer.type === Type.done) return commands;
      commands.push(decodeCommand(answer, door.container));
    }
    throw garbled('it lists too many commands');
  } finally {
    channel.destroy();
  }
}
