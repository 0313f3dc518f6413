import { existsSync, readFileSync } from 'node:fs';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { z } from 'zod';
import { appDirectory } from '../app-layer.js';
import { parseDocument } from '../find-manifest.js';
import { interpreterOf, isExecutable, locateProgram, unusableProgram } from '../host-programs.js';
import { findVirtualEnvironment, type VirtualEnvironment } from './virtual-environment.js';

/** Looked for in the whole command, for one such as `sh -c "cd web && node server.js"`. */
const runtimes = /(?<![\w./-])(node|npm|npx|python3?)(?![\w./-])/g;

const packageSchema = z.object({ dependencies: z.record(z.string(), z.string()) });

/** A user's folder and the command that runs it, and what follows from the two. */
export class Project {
  readonly environment: VirtualEnvironment | undefined;
  /** The paths by which files may name the folder. */
  readonly spellings: string[];
  /** Its folders of programs, which come first on PATH. */
  readonly binDirectories: string[];

  /** `folder` is the real path of `directory`. */
  constructor(
    directory: string,
    readonly folder: string,
    private readonly command: string[],
  ) {
    this.spellings = [...new Set([folder, resolve(directory)])];
    this.environment = findVirtualEnvironment(folder, command);
    const bins = [...(this.environment ? [`${this.environment.name}/bin`] : []), 'node_modules/.bin'];
    this.binDirectories = bins.filter((bin) => this.has(bin));
  }

  /** Where an absolute path into the folder leads in the image. Any other text stays as it is. */
  inImage(path: string): string {
    const folder = this.spellings.find((spelling) => `${path}/`.startsWith(`${spelling}/`));
    return folder ? `/${appDirectory}${path.slice(folder.length)}` : path;
  }

  /** The programs of this machine that it needs. */
  async hostPrograms(): Promise<string[]> {
    const mentioned = (this.command.join(' ').match(runtimes) ?? []).filter((name) => !this.ownProgram(name));
    const usesNode = this.has('package.json') || this.has('node_modules');
    return [
      ...(this.environment?.pythons ?? []),
      ...(this.command[0] === undefined ? [] : await this.neededToRun(this.command[0])),
      ...[...mentioned, ...(usesNode ? ['node'] : [])].filter(locateProgram),
    ];
  }

  /** The file in the folder that a command word means, if it means one. */
  ownProgram(word: string): string | undefined {
    if (!word.includes('/'))
      return this.binDirectories.map((bin) => join(this.folder, bin, word)).find(isExecutable);
    const path = resolve(`/${appDirectory}`, this.inImage(word));
    return path.startsWith(`/${appDirectory}/`)
      ? join(this.folder, path.slice(appDirectory.length + 1))
      : undefined;
  }

  /** What will probably make it fail. */
  warnings(): string[] {
    const warnings: string[] = [];
    if (this.has('package.json') && !this.has('node_modules')) {
      const manifest = parseDocument(readFileSync(join(this.folder, 'package.json')), packageSchema);
      if (Object.keys(manifest?.dependencies ?? {}).length > 0)
        warnings.push('The folder has dependencies but no node_modules. Run "npm install" in it first.');
    }
    if (this.has('requirements.txt') && !this.environment) {
      warnings.push(
        'The folder has a requirements.txt but no virtual environment, and packages outside it are not packed. ' +
          'Run "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt" in it first.',
      );
    }
    return warnings;
  }

  private async neededToRun(word: string): Promise<string[]> {
    const own = this.ownProgram(word);
    if (!own) {
      if (word.includes('/') && !isAbsolute(word))
        throw unusableProgram(word, 'it is outside the folder. Give its full path');
      if (!locateProgram(word) && word && this.has(word))
        throw unusableProgram(
          word,
          `it is not on PATH. Write ./${word}, or put the program that runs it first`,
        );
      return [word];
    }
    if (!isExecutable(own))
      throw unusableProgram(
        word,
        'the folder has no such executable file. Check the path, or run "chmod +x"',
      );
    if (this.environment && own.startsWith(join(this.folder, this.environment.name, '/'))) return [];
    const [interpreter, ...args] = await interpreterOf(own);
    if (interpreter === undefined) return [];
    const viaEnv = basename(interpreter) === 'env' && args.find((arg) => !/^-|=/.test(arg));
    const runner = viaEnv || interpreter;
    return this.ownProgram(runner) ? [] : [runner];
  }

  private has(path: string): boolean {
    return existsSync(join(this.folder, path));
  }
}
