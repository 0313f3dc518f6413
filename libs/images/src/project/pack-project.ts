import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { bytesOf, walkTree } from '#file-trees';
import { appDirectory } from '../app-layer.js';
import { locateProgram } from '../host-programs.js';
import { defaultPath } from '../oci.js';
import { checkedFolder, type PackedImage, type PackRequest, writeImage } from '../pack-image.js';
import { ProgramLayer } from '../program-layer.js';
import { Project } from './project.js';
import { leftOut, projectEntries } from './project-entries.js';

export type ProjectRequest = PackRequest & { name: string; command: string[] };

export type PackedProject = {
  image: PackedImage;
  /** The command as it must be in the image. */
  command: string[];
  warnings: string[];
};

/** Each is packed if this machine has it. */
const basicTools = (
  'sh bash awk basename cat chmod cp cut date df dirname du echo find grep gzip head id kill ln ls mkdir mktemp ' +
  'mv pwd readlink rm rmdir sed sleep sort stat tail tar tee test touch tr uname uniq wc xargs'
).split(' ');

/** For a folder without a command, in which people and models work by hand. */
const sandboxTools = 'base64 diff false printf seq sha256sum stty timeout true whoami'.split(' ');

const rootsInImage = '/etc/ssl/certs/ca-certificates.crt';
const rootsOnHosts = [rootsInImage, '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** Keeps a command line of ldd well below the kernel's limit. */
const lddBatch = 200;

/** Packs a folder with all that its command needs from this machine, a shell, basic tools and CA roots. */
export async function packProject({
  directory,
  name,
  command,
  programs,
  scratch,
}: ProjectRequest): Promise<PackedProject> {
  const project = new Project(directory, await checkedFolder(directory, scratch), command);
  const tools = command.length > 0 ? basicTools : [...basicTools, ...sandboxTools];
  const wanted = [...(await project.hostPrograms()), ...programs, ...tools.filter(locateProgram)];
  const programLayer = await ProgramLayer.of([...new Set(wanted)]);
  // A library that is missing here fails only when it is loaded, there as here.
  const native = await nativeFilesIn(project.folder);
  while (native.length > 0) await programLayer.addLibraries(native.splice(0, lddBatch), project.folder);
  const hostRoots = rootsOnHosts.find(existsSync);
  programLayer.files.addText(
    rootsInImage,
    hostRoots ? readFileSync(hostRoots, 'utf8') : `${rootCertificates.join('\n')}\n`,
  );

  const bins = project.binDirectories.map((bin) => `/${appDirectory}/${bin}:`).join('');
  const env = [defaultPath.replace('=', () => `=${bins}`), 'LANG=C.UTF-8', `SSL_CERT_FILE=${rootsInImage}`];
  if (project.environment) env.push(`VIRTUAL_ENV=/${appDirectory}/${project.environment.name}`);
  return {
    image: await writeImage(scratch, { name, programLayer, app: projectEntries(project), env }),
    command: command.map((word) => project.inImage(word)),
    warnings: project.warnings(),
  };
}

/** Programs, Node addons and Python extensions, which may need libraries of this machine. */
async function nativeFilesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for await (const { entry } of walkTree(folder)) {
    if (entry.type !== 'file' || leftOut.test(entry.path)) continue;
    const isProgram = (entry.mode & 0o100) !== 0 && !/\.([cm]?[jt]s|py|sh|json|md)$/.test(entry.path);
    if (isProgram || /\.(node|so(\.\d+)*)$/.test(entry.path))
      files.push(join(folder, bytesOf(entry.path).toString()));
  }
  return files;
}
