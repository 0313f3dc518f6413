import { type Command, InvalidArgumentError, Option } from 'commander';

const secondsPer: Record<string, number> = { s: 1, m: 60, h: 3600 };
const maxTimeoutSeconds = 24 * 3600;

/** Gives milliseconds. */
export function parseTime(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)([smh])?$/.exec(text) ?? [];
  const seconds = Number(amount) * (secondsPer[unit] ?? 1);
  if (seconds > 0 && seconds <= maxTimeoutSeconds) return Math.ceil(seconds * 1000);
  throw new InvalidArgumentError('Give a time of up to 24h, such as 30s or 5m.');
}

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
    .argParser(parseTime)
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

export const repeatedOption = (flags: string, description: string): Option =>
  new Option(flags, `${description}; may be repeated`).argParser((value, earlier: string[] = []) => [
    ...earlier,
    value,
  ]);

export const listOption = (flags: string, description: string): Option =>
  new Option(flags, `${description}, with commas between; may be repeated`).argParser(
    (text, earlier: string[] = []) => [...earlier, ...text.split(',').filter(Boolean)],
  );
