import type { Command, Option } from 'commander';

const namesOf = (command: Command): string[] => [command.name(), ...command.aliases()];

const optionsOf = (command: Command): Option[] => [
  ...command.createHelp().visibleOptions(command),
  ...(command.parent ? optionsOf(command.parent) : []),
];

type Position = { command: Command; awaited?: Option; values: Record<string, string> };

/** Follows the words typed so far to the command that they name, and the option that awaits its value. */
function follow(program: Command, words: string[]): Position {
  const position: Position = { command: program, values: {} };
  for (const word of words) {
    if (position.awaited) {
      position.values[position.awaited.attributeName()] = word;
      position.awaited = undefined;
    } else {
      position.awaited = optionsOf(position.command).find(
        ({ short, long, required }) => required && [short, long].includes(word),
      );
      position.command =
        position.command.commands.find((command) => namesOf(command).includes(word)) ?? position.command;
    }
  }
  return position;
}

async function allCandidates(
  { command, awaited, values }: Position,
  current: string,
): Promise<readonly string[]> {
  const liveNames = async (noun: string): Promise<string[]> =>
    (await import('./live-names.js')).liveNames(noun, values);
  if (awaited) return awaited.long === '--atespace' ? liveNames('atespace') : (awaited.argChoices ?? []);
  if (current.startsWith('-')) return optionsOf(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return command.createHelp().visibleCommands(command).flatMap(namesOf);
  const choices = command.registeredArguments[0]?.argChoices;
  const noun = command.registeredArguments[0]?.name() === 'actor' ? 'actor' : command.name();
  return choices ?? (command.parent?.name() === 'create' ? [] : liveNames(noun));
}

/** What could stand in place of the last word, which may be empty. */
export async function candidatesFor(program: Command, words: string[]): Promise<string[]> {
  const current = words.at(-1) ?? '';
  const candidates = await allCandidates(follow(program, words.slice(0, -1)), current);
  return [...new Set(candidates)].filter((candidate) => candidate.startsWith(current));
}
