import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { HostFiles } from './host-files.js';
import { ask, findProgram, interpreterOf, librariesOf, unusableProgram } from './host-programs.js';

const systemFiles = {
  '/etc/passwd': 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/tmp:/bin/false\n',
  '/etc/group': 'root:x:0:\nnogroup:x:65534:\n',
  '/etc/hosts': '127.0.0.1 localhost\n::1 localhost\n',
  '/etc/nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
};

/** The first is found first on PATH; #! lines expect the others. */
const programDirectories = ['/usr/local/bin', '/usr/bin', '/bin'];
const loaderDefaults = /^(\/usr)?\/lib(64)?(\/[^/]+-linux-[^/]+)?$/;

/** glibc opens these while it runs, so ldd does not list them. */
const libcCompanions = ['libgcc_s.so.1', 'libnss_files.so.2', 'libnss_dns.so.2'];

/** Debian builds Node with these parts of it outside the program. */
const debianNodeParts = ['acorn', 'acorn-walk', 'cjs-module-lexer', 'minimatch', 'undici'];

/** A script such as npm needs the rest of its package. Debian's packages all need one another. */
const nodePackage = /^(\/usr\/share\/nodejs|.*?\/node_modules\/(@[^/]+\/)?[^/]+)(?=\/)/;

const pythonProbe = 'import os, sys; print(sys.executable); print(os.path.dirname(os.__file__))';
const pythonExtras = /^(test|idlelib|(site|dist)-packages|config-\d.*|.*\.opt-\d\.pyc)$/;

/** Host programs with all that they need to run, and the few system files that any program expects. */
export class ProgramLayer {
  readonly files = new HostFiles();
  private readonly libraryDirectories = new Set<string>();
  private readonly seen = new Set<string>();
  private readonly links: { path: string; target: string }[] = [];

  static async of(programs: readonly string[]): Promise<ProgramLayer> {
    const layer = new ProgramLayer();
    for (const [path, text] of Object.entries(systemFiles)) layer.files.addText(path, text);
    layer.files.addDirectory('/tmp', 0o1777);
    layer.files.addDirectory('/root');
    for (const program of programs) await layer.addCommand(program);
    // For the scripts of the app that start with #!/usr/bin/env.
    if (programs.length > 0) await layer.addCommand('/usr/bin/env');
    // Links come last, so that none takes the place of a real file.
    for (const { path, target } of layer.links) layer.files.addLink(path, target);
    return layer;
  }

  /** Where libraries lie that the loader would not find without the cache of this machine. */
  get libraryPath(): string[] {
    return [...this.libraryDirectories].filter((directory) => !loaderDefaults.test(directory)).sort();
  }

  private async addCommand(program: string): Promise<void> {
    const target = await this.addProgram(findProgram(program));
    for (const directory of programDirectories)
      this.links.push({ path: join(directory, basename(program)), target });
    if (isAbsolute(program)) this.links.push({ path: program, target });
  }

  /** Returns where the program lies in the image. */
  private async addProgram(path: string): Promise<string> {
    const real = realpathSync(await this.addRuntime(path));
    if (this.seen.has(real)) return real;
    this.seen.add(real);
    this.files.addFile(real);
    const [interpreter, ...args] = await interpreterOf(real);
    if (interpreter === undefined) {
      const missing = await this.addLibraries([real]);
      if (missing.length > 0)
        throw unusableProgram(path, `it needs ${missing.join(', ')}. Install that first`);
      return real;
    }
    const installed = nodePackage.exec(real)?.[0];
    if (installed) this.files.addTree(installed);
    const found = findProgram(interpreter);
    this.links.push({ path: found, target: await this.addProgram(found) });
    const command = args.find((word) => !word.startsWith('-') && !word.includes('='));
    if (basename(interpreter) === 'env' && command) await this.addCommand(command);
    return real;
  }

  /** Asks Node or Python where it really is, since what is on PATH is often a version manager's shim. */
  private async addRuntime(path: string): Promise<string> {
    if (/^node(js)?$/.test(basename(path)))
      return (await ask(path, ['-p', 'process.execPath'])).at(-1) ?? path;
    if (!/^python[\d.]*$/.test(basename(path))) return path;
    const [executable, library] = (await ask(path, ['-I', '-S', '-B', '-c', pythonProbe])).slice(-2);
    if (!executable || !library) throw unusableProgram(path, 'it does not say where its standard library is');
    const files = this.files.addTree(library, pythonExtras);
    // A module whose library is missing here fails only when it is imported, there as here.
    await this.addLibraries(files.filter((file) => file.endsWith('.so')));
    return executable;
  }

  /** Returns the names of those that this machine lacks. Those inside `folder` are left to its own layer. */
  async addLibraries(paths: string[], folder?: string): Promise<string[]> {
    const { found, missing } = await librariesOf(paths);
    for (const library of found) {
      if (folder && library.startsWith(`${folder}/`)) continue;
      this.files.addFile(library);
      this.libraryDirectories.add(dirname(library));
      if (basename(library) === 'libc.so.6') {
        for (const name of libcCompanions) this.files.addFile(join(dirname(library), name));
      } else if (basename(library).startsWith('libnode.so')) {
        for (const name of debianNodeParts) this.files.addTree(join('/usr/share/nodejs', name));
      }
    }
    return missing;
  }
}
