import { type Command, InvalidArgumentError } from 'commander';
import { examples } from '../commands/examples.js';
import { withClientOptions } from '../commands/options.js';
import { parsePort } from '../flags/numbers.js';

function addVariable(text: string, earlier: string[] = []): string[] {
  if (text.indexOf('=') > 0) return [...earlier, text];
  throw new InvalidArgumentError('Write NAME=VALUE.');
}

function registerDeploy(program: Command): void {
  withClientOptions(program.command('deploy'))
    .description(
      'make a ready template of a folder and the command that serves it, or without one a code sandbox',
    )
    .usage('<directory> [options] [--port <port> -- <command...>]')
    .argument('<directory>', 'becomes /app, with its node_modules or virtual environment')
    .argument('[command...]', 'what to run there')
    .option('--port <port>', 'where the command listens; it also gets this as PORT', parsePort)
    .option('--name <[atespace/]name>', "of the template (default: the folder's)")
    .option('-a, --atespace <atespace>', 'created if need be (default: "default")')
    .option('--probe <path>', 'answers 200 once the program is ready; spares the 20 s warm-up')
    .option('-e, --env <name=value>', 'set a variable; may be repeated', addVariable)
    .option('--with <program...>', 'more programs of this machine to put on its PATH')
    .option('--public', 'let anyone call its actors, without a token')
    .addHelpText(
      'after',
      examples(
        'deploy ./shop --port 3000 --probe /healthz -- node server.js',
        'deploy . --port 8000 --name team/api -- uvicorn main:app --port 8000',
        'deploy ./starter --name team/sandbox --with python3 git',
      ),
    )
    .action(async (...args) => (await import('./deploy.js')).deploy(...args));
}

export function registerImageCommands(program: Command): void {
  registerDeploy(program);
  const image = program.command('image').description('make, import, list and delete images');
  withClientOptions(image.command('pack'))
    .description(
      'make an image from a folder and programs of this machine, store it, and print its reference',
    )
    .argument('<directory>', 'becomes /app')
    .option('--with <program...>', 'put on its PATH, with the libraries that they need')
    .option('-a, --atespace <atespace>', 'its owner (default: none, so that every atespace may use it)')
    .addHelpText('after', examples('image pack ./counter --with node', 'image pack . --with python3 sh'))
    .action(async (...args) => (await import('./upload.js')).imagePack(...args));
  withClientOptions(image.command('import'))
    .description('store the images of an OCI layout or a "docker save" archive, and print their references')
    .argument('<path>', 'a folder, or a tar file that may be compressed')
    .option('--name <name[:tag]>', 'replaces the name that the archive gives its image')
    .option('-a, --atespace <atespace>', 'its owner (default: none, so that every atespace may use it)')
    .addHelpText('after', examples('image import shop.tar', 'image import ./layout --name shop:v2'))
    .action(async (...args) => (await import('./upload.js')).imageImport(...args));
  withClientOptions(image.command('list'))
    .description('list the stored images, the latest first')
    .option('-a, --atespace <atespace>', 'only its own (default: all that you may see)')
    .addHelpText('after', examples('image list', 'image list -o json'))
    .action(async (...args) => (await import('./list.js')).imageList(...args));
  withClientOptions(image.command('delete'))
    .description('delete images; templates, actors and snapshots that use them keep working')
    .argument('<image...>', 'a reference, a digest, or a name that means one image')
    .option('-a, --atespace <atespace>', 'their owner, if several have such an image')
    .addHelpText('after', examples('image delete shop:v2'))
    .action(async (...args) => (await import('./list.js')).imageDelete(...args));
}
