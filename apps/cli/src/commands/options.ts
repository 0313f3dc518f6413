import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseWait } from '../flags/durations.js';

/** These may stand anywhere on the command line. */
export function addGlobalOptions(program: Command): void {
  program
    .option(
      '--endpoint <address>',
      'HOST:PORT or grpcs://HOST:PORT for gRPC, or an http(s) URL (default: TORPOR_ENDPOINT, or the local Torpor)',
    )
    .option(
      '--token-file <file>',
      'read the token from a file, or "-" for standard input (default: TORPOR_TOKEN)',
    )
    .addOption(
      new Option('-o, --output <format>', 'how to print resources').choices(['table', 'json', 'yaml']),
    )
    .option('--trace', 'have the server trace this command, and print the trace id');
}

const callTimeout = (): Option =>
  new Option('--timeout <time>', 'how long a call or a wait may take')
    .argParser(parseWait)
    .default(600_000, '10m');

/** For a command that calls a server. */
export const withClientOptions = (command: Command, timeout = callTimeout()): Command =>
  command
    .configureHelp({ showGlobalOptions: true })
    .option('--data <directory>', 'the data directory of a local Torpor (default: TORPOR_DATA)')
    .addOption(timeout);

export const fileOption = (): Option =>
  new Option('-f, --file <file>', 'a YAML or JSON manifest, or "-" for standard input')
    .argParser((file, earlier?: string) => {
      if (earlier === undefined) return file;
      throw new InvalidArgumentError('Give one file; it may hold many documents.');
    })
    .makeOptionMandatory();

export const waitOption = (until: string): Option => new Option('--wait', `return only once ${until}`);

/** The parser of a flag that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const repeatedOption = (flags: string, description: string): Option =>
  new Option(flags, `${description}; may be repeated`).argParser(collect);

export const listOption = (flags: string, description: string): Option =>
  new Option(flags, `${description}, with commas between; may be repeated`).argParser(
    (text, earlier: string[] = []) => [...earlier, ...text.split(',').filter(Boolean)],
  );
