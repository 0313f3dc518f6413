import { type Command, InvalidArgumentError, Option } from 'commander';
import type { UpOptions } from './options.js';

const wholeNumber =
  (lowest: number, highest: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= lowest && Number(text) <= highest) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${lowest} to ${highest}.`);
  };

function domainName(text: string): string {
  if (/^[a-z0-9-]+(\.[a-z0-9-]+)*$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError('Give a domain name, such as actors.example.com.');
}

const serverUrl = (name: string, title: string): Option =>
  new Option(`--${name}-url <url>`, `use this ${title} instead of a private one`).env(
    `TORPOR_${name.toUpperCase()}_URL`,
  );

export function registerUp(program: Command): void {
  program
    .command('up')
    .description('run Torpor on this machine, in the foreground')
    .option('--data <directory>', 'where all state is kept (default: $TORPOR_DATA or ~/.local/share/torpor)')
    .option(
      '--port <n>',
      'gRPC on n, HTTP on n+1, ingress on n+2; 0 picks free ports',
      wholeNumber(0, 65_533),
      7400,
    )
    .option('--workers <n>', 'how many workers to run', wholeNumber(0, 64), 2)
    .option('--slots <n>', 'how many actors each worker holds awake', wholeNumber(1, 10_000), 8)
    .option('--split', 'give each service a process of its own')
    .option('--no-demo', 'do not create the actor demo/counter')
    .addOption(serverUrl('nats', 'NATS server'))
    .addOption(serverUrl('postgres', 'PostgreSQL database'))
    .addOption(serverUrl('redis', 'Redis server'))
    .addOption(
      new Option('--ingress-auth <mode>', 'whether requests to actors need a token')
        .choices(['token', 'none'])
        .default('token'),
    )
    .option('--ingress-domain <domain>', 'actors answer at NAME.ATESPACE.<domain>', domainName, 'localhost')
    .action(async (options: UpOptions) => {
      const { up } = await import('./up.js');
      await up(options);
    });
}
