import type { Command } from 'commander';
import { examples } from '../commands/examples.js';
import { collect } from '../commands/options.js';

export type WorkerFlags = Partial<
  Record<'join' | 'name' | 'address' | 'port' | 'directory' | 'slots' | 'pool', string>
> & {
  label?: string[];
  allowUnlimited?: boolean;
  allowPlaintext?: boolean;
};

const plaintextFlag = ['--allow-plaintext', 'listen beyond loopback without TLS'] as const;

export function registerClusterCommands(program: Command): void {
  program
    .command('serve')
    .description('run services of a cluster, as the TORPOR_ variables configure them')
    .argument(
      '<service...>',
      'api-gateway, actor-workflows, scheduler, worker-registry, tag-gc, identity, stacks, router, or all',
    )
    .option(...plaintextFlag)
    .addHelpText('after', examples('serve all', 'serve api-gateway router'))
    .action(async (names: string[], flags) => (await import('./serve.js')).serve(names, flags));

  // The values are checked with the variables, and not by Commander, whose refusals would print a password.
  program
    .command('worker')
    .description("run a cluster's actors on this machine")
    .option(
      '--join <urls>',
      'the NATS servers, as nats://HOST:PORT or tls://HOST:PORT with commas between; the password is $TORPOR_NATS_PASSWORD',
    )
    .option('--name <name>', "unique in the cluster (default: this machine's name)")
    .option(
      '--address <ip>',
      'where routers reach this worker (default: the address from which it reaches NATS)',
    )
    .option('--port <n>', 'the port at that address (default: a free one)')
    .option(
      '--directory <directory>',
      'where its files are kept (default: joined/NAME in the data directory)',
    )
    .option('--slots <n>', 'how many actors it holds awake (default: 8)')
    .option('--pool <name>', 'its pool (default: "default")')
    .option('--label <key=value>', 'a label, for worker selectors (repeatable)', collect)
    .option('--allow-unlimited', 'start even if memory limits cannot be enforced')
    .option(...plaintextFlag)
    .addHelpText('after', examples('worker --join tls://10.0.0.10,tls://10.0.0.11,tls://10.0.0.12'))
    .action(async (flags: WorkerFlags) => (await import('./worker.js')).worker(flags));

  registerCredentialCommands(program);
}

function registerCredentialCommands(program: Command): void {
  const credentials = program
    .command('credentials')
    .description(
      "make and withdraw workers' and subscribers' credentials in the configuration of a cluster's NATS",
    );
  const command = (usage: string, description: string): Command =>
    credentials
      .command(usage)
      .description(description)
      .requiredOption('--file <path>', 'the list of users that NATS includes, as infra/nats-users.conf')
      .option('--subscriber', 'for a program that only reads events, in place of a worker');
  const load = () => import('./credentials.js');
  command('add <worker>', 'let a worker in, and print its password')
    .option('--replace', 'give a worker that has credentials a new password')
    .addHelpText('after', examples('credentials add worker-0 --file /etc/nats/nats-users.conf'))
    .action(async (worker: string, flags) => (await load()).addCredentials(worker, flags));
  command('remove <worker>', "withdraw a worker's credentials").action(async (worker: string, flags) =>
    (await load()).removeCredentials(worker, flags),
  );
  command('list', 'name the workers that have credentials').action(async (flags) =>
    (await load()).listCredentials(flags),
  );
}
