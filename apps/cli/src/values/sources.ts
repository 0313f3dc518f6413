import { basename } from 'node:path';
import { type Command } from 'commander';
import { isValueKey, valueKeyRule } from '#admission';
import { badInput } from '../bad-input.js';
import { repeatedOption } from '../commands/options.js';
import type { Flags } from '../commands/session.js';
import { inputName, readInput } from '../read-input.js';
import { parseEnvFile } from './env-file.js';

export type SourceFlags = Flags & { fromLiteral?: string[]; fromFile?: string[]; fromEnvFile?: string[] };

export const withSourceOptions = (command: Command): Command =>
  command
    .addOption(repeatedOption('--from-literal <key=value>', 'one value'))
    .addOption(
      repeatedOption(
        '--from-file <key=file>',
        'a file, byte for byte; the key defaults to its name, and KEY=- reads standard input',
      ),
    )
    .addOption(repeatedOption('--from-env-file <file>', 'KEY=VALUE lines, or "-" for standard input'));

function split(text: string): [key: string | undefined, rest: string] {
  const at = text.indexOf('=');
  return at < 0 ? [undefined, text] : [text.slice(0, at), text.slice(at + 1)];
}

/** The values that the options name. No message repeats a literal. */
export async function readValues(flags: SourceFlags): Promise<Record<string, Buffer>> {
  const { fromLiteral = [], fromFile = [], fromEnvFile = [], tokenFile } = flags;
  const files = fromFile.map(split);
  if ([tokenFile, ...fromEnvFile, ...files.map(([, path]) => path)].filter((path) => path === '-').length > 1)
    throw badInput('Only one option can read standard input.');

  const values = new Map<string, Buffer>();
  const add = (option: string, key: string, value: Buffer): void => {
    if (!isValueKey(key)) throw badInput(`${option}: ${valueKeyRule}.`);
    if (values.has(key)) throw badInput(`The key "${key}" is given twice.`);
    values.set(key, value);
  };
  for (const [key, value] of fromLiteral.map(split)) {
    if (key === undefined) throw badInput('Write --from-literal KEY=VALUE.');
    add('--from-literal', key, Buffer.from(value));
  }
  for (const [key, path] of files) {
    if (path === '-' && !key) throw badInput('Give standard input a key: --from-file KEY=-');
    const content = await readInput(path, 1);
    // That is what a pipe holds when the command before it has failed.
    if (path === '-' && content.length === 0)
      throw badInput('Standard input is empty. For an empty value, write --from-literal KEY=');
    add('--from-file [KEY=]FILE', key ?? basename(path), content);
  }
  for (const path of fromEnvFile) {
    for (const [key, value] of parseEnvFile(await readInput(path, 4), inputName(path)))
      add('--from-env-file', key, Buffer.from(value));
  }
  if (values.size === 0)
    throw badInput(
      'Give the values: --from-literal, --from-file or --from-env-file. "torpor apply" takes a manifest.',
    );
  return Object.fromEntries(values);
}
