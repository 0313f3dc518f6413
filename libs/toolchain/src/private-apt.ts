import { chmod, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TorporError } from '#errors';
import { run } from './run.js';

const keyring = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** The machine's apt hooks act on the machine, so none of them may run. */
const noHooks = ['APT::Update::Pre-Invoke', 'APT::Update::Post-Invoke', 'APT::Update::Post-Invoke-Success']
  .concat('AptCli::Hooks')
  .map((hook) => `#clear ${hook};\n`)
  .join('');

/** The Debian mirror among the machine's own apt sources. */
async function findMirror(codename: string): Promise<string> {
  const format = ['--format', '$(REPO_URI) $(RELEASE) $(COMPONENT) $(LABEL)'];
  // Only sources whose lists were fetched have a label, and a new machine has fetched none.
  const labelled = await run('apt-get', ['indextargets', ...format]);
  const declared = await run('apt-get', ['indextargets', '--no-release-info', ...format]);
  const sources = `${labelled}\n${declared}`
    .split('\n')
    .map((line) => line.split(' '))
    .filter(([, suite, component]) => component === 'main' && isReleaseSuite(suite, codename));
  const source =
    sources.find(([, , , label]) => label === 'Debian') ??
    sources.find(([uri]) => /\/debian(\.list)?\/?$/.test(uri ?? '')) ??
    sources[0];
  if (source?.[0]) return source[0];
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'NO_DEBIAN_MIRROR',
    message: `apt has no source for Debian ${codename} main. Add one under /etc/apt/sources.list.d.`,
  });
}

const isReleaseSuite = (suite: string | undefined, codename: string): boolean =>
  suite === codename || /^((old)*stable|testing|unstable|sid)$/.test(suite ?? '');

/** apt with sources and state of its own: it checks Debian's signatures, needs no root and installs nothing. */
export class PrivateApt {
  private constructor(private readonly directory: string) {}

  static async use(codename: string, suite: string, work: (apt: PrivateApt) => Promise<void>): Promise<void> {
    const apt = new PrivateApt(await mkdtemp(join(tmpdir(), 'torpor-apt-')));
    try {
      await apt.update(await findMirror(codename), suite);
      await work(apt);
    } finally {
      await rm(apt.directory, { recursive: true, force: true });
    }
  }

  /** Every package that installing these would bring to an empty system. */
  async closureOf(packages: string[]): Promise<string[]> {
    const plan = await this.aptGet(['install', '--simulate', '--no-install-recommends', ...packages]);
    return [...plan.matchAll(/^Inst (\S+)/gm)].map(([, name]) => String(name));
  }

  async unpack(packages: string[], destination: string): Promise<void> {
    const downloads = await mkdtemp(join(this.directory, 'downloads-'));
    // Under root, apt downloads as this user if it can write there.
    if (process.getuid?.() === 0) await run('chown', ['_apt', downloads]);
    await this.aptGet(['download', ...packages], downloads);
    for (const file of await readdir(downloads)) {
      await run('dpkg-deb', ['--extract', join(downloads, file), destination]);
    }
  }

  private async update(mirror: string, suite: string): Promise<void> {
    await chmod(this.directory, 0o755);
    for (const name of ['lists/partial', 'cache/archives/partial', 'empty']) {
      await mkdir(join(this.directory, name), { recursive: true });
    }
    const files = {
      'sources.list': `deb [signed-by=${keyring}] ${mirror} ${suite} main\n`,
      'apt.conf': noHooks,
      status: '',
      preferences: '',
    };
    for (const [name, text] of Object.entries(files)) await writeFile(join(this.directory, name), text);
    await this.aptGet(['update', '--error-on=any']);
  }

  private aptGet(args: string[], cwd: string = this.directory): Promise<string> {
    const here = (name: string): string => join(this.directory, name);
    const settings = {
      'Dir::Etc::sourcelist': here('sources.list'),
      'Dir::Etc::sourceparts': here('empty'),
      'Dir::Etc::preferences': here('preferences'),
      'Dir::Etc::preferencesparts': here('empty'),
      'Dir::State::lists': here('lists'),
      'Dir::State::status': here('status'),
      'Dir::State::extended_states': here('extended_states'),
      'Dir::Cache': here('cache'),
      'Dir::Cache::pkgcache': here('cache/pkgcache.bin'),
      'Dir::Log': here('cache'),
      'APT::Default-Release': '',
      'Acquire::Languages': 'none',
      'Acquire::Retries': '3',
    };
    const options = Object.entries(settings).flatMap(([key, value]) => ['-o', `${key}=${value}`]);
    return run('apt-get', ['-c', here('apt.conf'), ...options, ...args], { cwd });
  }
}
