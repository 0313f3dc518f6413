import { cacheDirectory } from './locations.js';
import { releaseOf } from './makers-releases.js';
import { findProgram, type ProgramName, programs } from './programs.js';
import { compilerProblem } from './relay.js';
import { run, succeeds } from './run.js';
import { howToInstall, isSupportedDebian, linuxOnly, readSystem, type System } from './system.js';
import { howToGet } from './toolchain.js';

export type Finding = {
  subject: string;
  detail: string;
  /** Present when something is wrong. */
  remedy?: string;
};

async function checkProgram(name: ProgramName, system: System): Promise<Finding> {
  const { title: subject, oldest } = programs[name];
  const program = await findProgram(name, cacheDirectory());
  if (program) return { subject, detail: `${program.version} at ${program.path}` };
  const fetchable = isSupportedDebian(system) || releaseOf(name);
  const remedy = fetchable ? 'Run `torpor setup`' : howToGet(name, system);
  return { subject, detail: `found none of version ${oldest} or newer`, remedy };
}

async function checkCompiler(system: System): Promise<Finding> {
  const subject = 'C compiler';
  const problem = await compilerProblem();
  if (problem) return { subject, detail: problem, remedy: howToInstall(system, 'compiler') };
  return { subject, detail: 'links static programs' };
}

async function checkUtilLinux(system: System): Promise<Finding> {
  const subject = 'util-linux';
  const usable = await succeeds(
    Promise.all([run('flock', ['--version']), run('setpriv', ['--pdeathsig', 'TERM', 'true'])]),
  );
  if (usable) return { subject, detail: 'has flock and setpriv' };
  const remedy = howToInstall(system, 'util-linux');
  return { subject, detail: 'needs flock and setpriv of version 2.33 or newer', remedy };
}

async function checkMountNamespaces(): Promise<Finding> {
  const subject = 'namespaces';
  if (await succeeds(run('unshare', ['--mount', 'true']))) return { subject, detail: 'root can make them' };
  const remedy = 'Run Torpor in a VM, or in a container started with `--privileged`';
  return { subject, detail: 'root cannot make a mount namespace here', remedy };
}

async function checkUserNamespaces(system: System): Promise<Finding> {
  const subject = 'namespaces';
  if (!(await succeeds(run('unshare', ['--user', '--map-root-user', '--mount', 'true'])))) {
    const setting = system.families.includes('ubuntu')
      ? 'kernel.apparmor_restrict_unprivileged_userns=0'
      : 'kernel.unprivileged_userns_clone=1 user.max_user_namespaces=15000';
    const remedy = `Run \`sudo sysctl -w ${setting}\`, or run Torpor as root`;
    return { subject, detail: 'this user cannot make a user namespace', remedy };
  }
  return { subject, detail: 'this user can make them' };
}

/** Checks all that Torpor needs of this machine, and changes nothing. */
export async function diagnose(): Promise<Finding[]> {
  if (process.platform !== 'linux') {
    return [{ subject: 'Linux', detail: `this machine runs ${process.platform}`, remedy: linuxOnly }];
  }
  const system = await readSystem();
  return Promise.all([
    ...(Object.keys(programs) as ProgramName[]).map((name) => checkProgram(name, system)),
    checkCompiler(system),
    checkUtilLinux(system),
    process.getuid?.() === 0 ? checkMountNamespaces() : checkUserNamespaces(system),
  ]);
}
