import { type Command, Option } from 'commander';
import { collect } from '../commands/options.js';
import { wholeNumber } from '../flags/numbers.js';
import { domainName, issuerUrl, label, poolName, registry, repeated, sandboxConfig } from './flag-values.js';
import type { UpOptions } from './options.js';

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
    .option('--tls', 'use TLS on every port, with an authority that is kept in the data directory')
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
    .addOption(
      new Option(
        '--store <url>',
        'keep snapshots and images in s3://BUCKET/PREFIX or file:///PATH (default: store/ in the data directory)',
      ).env('TORPOR_STORE_URL'),
    )
    .option(
      '--extra-store <location=url>',
      'keep in this store the snapshots of templates whose storage location is at or below that one (repeatable)',
      collect,
    )
    .option('--pool <name>', 'the pool of the workers (default: "default")', poolName)
    .option(
      '--label <key=value>',
      'a label of the workers, for worker selectors (repeatable)',
      repeated(label),
    )
    .option(
      '--sandbox-config <name[=runsc]>',
      'a further sandbox config, optionally with its own runsc (repeatable)',
      repeated(sandboxConfig),
    )
    .option(
      '--registry <host>',
      'a registry that images may be pulled from, as [http://]HOST[:PORT][/PATH] (repeatable)',
      repeated(registry),
    )
    .addOption(
      new Option('--issuer <url>', "the issuer of actors' tokens (default: the HTTP URL)")
        .env('TORPOR_ISSUER')
        .argParser((text) => text && issuerUrl(text)),
    )
    .action(async (options: UpOptions) => {
      const { up } = await import('./up.js');
      await up(options);
    });
}
