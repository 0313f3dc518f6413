import { type Command, Option } from 'commander';
import { examples } from '../commands/examples.js';
import { repeatedOption, withClientOptions } from '../commands/options.js';
import { parseWait } from '../flags/durations.js';

const inActor = (command: Command, timeout?: Option): Command =>
  withClientOptions(command, timeout)
    .option('-a, --atespace <atespace>', 'the atespace, unless the actor is written ATESPACE/NAME')
    .option('-c, --container <name>', "one of the actor's containers");

const startingCommand = (command: Command): Command =>
  inActor(command, new Option('--timeout <time>', 'kill it after this long').argParser(parseWait))
    .addOption(repeatedOption('-e, --env <name[=value]>', 'set a variable, or pass on one of yours'))
    .option('-w, --cwd <directory>', "where it starts (default: the container's working directory)");

function registerExec(program: Command): void {
  startingCommand(program.command('exec'))
    .description('run a command in an actor, and exit with its code')
    .usage('<actor> [options] -- <command...>')
    .argument('<actor>')
    .argument('<command...>', 'a program and its arguments; no shell reads them')
    .option('-t, --tty', 'give it a terminal')
    .option('-i, --interactive', 'pass on what you type; input from a pipe or a file always is')
    .option('-n, --no-stdin', 'give it no input')
    .option('-d, --detach', 'leave it running in the background, and print its id')
    .option('--id <id>', 'what to call it (default: a random id)')
    .addHelpText(
      'after',
      examples(
        "exec shop/alice -- sh -c 'ls -l | wc -l'",
        'exec shop/alice --timeout 30s -- python3 - < script.py',
        'exec shop/alice -d --id server -- npm run dev',
      ),
    )
    .action(async (...args) => (await import('./exec.js')).exec(...args));
  startingCommand(program.command('shell'))
    .description('open bash, or else sh, in an actor')
    .argument('<actor>')
    .addHelpText('after', examples('shell shop/alice'))
    .action(async (...args) => (await import('./exec.js')).shell(...args));
}

function registerBackground(program: Command): void {
  const command = program.command('command').description("list, attach to and kill an actor's commands");
  inActor(command.command('list').alias('ls'))
    .description('list those that run, and the latest background ones that have ended')
    .argument('<actor>')
    .addHelpText('after', examples('command list shop/alice'))
    .action(async (...args) => (await import('./background.js')).list(...args));
  inActor(command.command('attach'))
    .description(
      "show a command's output until it ends, and exit with its code; Ctrl-C, or Ctrl-] in a terminal, leaves",
    )
    .argument('<actor>')
    .argument('<id>')
    .option('-i, --interactive', 'pass on your input, as always between two terminals')
    .option('--no-follow', 'only show the output so far')
    .addHelpText('after', examples('command attach shop/alice server'))
    .action(async (...args) => (await import('./exec.js')).attach(...args));
  inActor(command.command('kill'))
    .description('end a command, with all that it has started')
    .argument('<actor>')
    .argument('<id...>')
    .option('-s, --signal <name>', 'send its process group this', 'SIGKILL')
    .addHelpText(
      'after',
      examples('command kill shop/alice server', 'command kill shop/alice server -s TERM'),
    )
    .action(async (...args) => (await import('./background.js')).kill(...args));
}

function registerFiles(program: Command): void {
  inActor(program.command('cp'))
    .description('copy a file or a directory into or out of an actor')
    .argument('<source>', 'a local path, ACTOR:PATH, or "-" for standard input')
    .argument(
      '<destination>',
      'likewise; a directory that exists, or ends in "/", takes the source under its name',
    )
    .addHelpText(
      'after',
      examples(
        'cp report.csv shop/alice:/data',
        'cp shop/alice:/data/. ./backup',
        'cp shop/alice:/etc/hosts -',
      ),
    )
    .action(async (...args) => (await import('./cp.js')).cp(...args));
  const file = program.command('file').description("list and remove an actor's files");
  inActor(file.command('list').alias('ls'))
    .description("list a directory's entries, or describe a file")
    .argument('<actor:path>')
    .addHelpText('after', examples('file list shop/alice:/data'))
    .action(async (...args) => (await import('./files.js')).list(...args));
  inActor(file.command('remove').alias('rm'))
    .description('remove files')
    .argument('<actor:path...>')
    .option('-r, --recursive', 'also a directory that is not empty')
    .addHelpText('after', examples('file remove -r shop/alice:/data/cache'))
    .action(async (...args) => (await import('./files.js')).remove(...args));
}

export function registerInsideCommands(program: Command): void {
  registerExec(program);
  registerBackground(program);
  registerFiles(program);
}
