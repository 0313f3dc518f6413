import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { chmod, type FileHandle, lstat, mkdir, open, readlink, rename, rm, symlink } from 'node:fs/promises';
import { dirname } from 'node:path';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { isSystemError, TorporError } from '#errors';
import { type CopyEntry, FileType } from '#protocol/public';
import { below, type CopyOptions, localFailure, notCopyable } from './copying.js';

/** One that is known to be a real directory. `mode` is for one that was made here, once it is complete. */
type Directory = { path: string; location: Buffer; mode?: number };
type OpenFile = { handle: FileHandle; temporary: Buffer; location: Buffer; entry: CopyEntry };

const unusableName = process.platform === 'win32' ? /^\.{0,2}$|[\0\\:]/ : /^\.{0,2}$|\0/;
/** As /dev/stderr is, which root could replace for the whole machine. */
const linkOfTheSystem = /^(\/proc\/|fd\/\d+$)/;
/** The sandbox may not make anything writable by other users here. */
const umask = 0o022;

const unsafe = (path: string, why: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'UNSAFE_ENTRY',
    message: `The copy was stopped: the actor sent ${JSON.stringify(Buffer.from(path, 'latin1').toString().slice(0, 200))}, ${why}.`,
  });

/** Any name may itself be a link, after which ".." could lead anywhere. So those may only come first. */
function staysInside(target: string, depth: number): boolean {
  const names = target.split('/').filter((name) => name !== '' && name !== '.');
  const ups = names.lastIndexOf('..') + 1;
  if (target === '' || target.startsWith('/') || ups > depth) return false;
  return names.every((name, index) => (index < ups ? name === '..' : !unusableName.test(name)));
}

const existing = (location: Buffer): Promise<Stats | undefined> =>
  lstat(location).catch((error: unknown) =>
    isSystemError(error, 'ENOENT') ? undefined : Promise.reject(error),
  );

/**
 * Makes what an actor sends, and trusts none of it. An entry goes only into a directory that is still open, each
 * of which was found to be no link. A file or link takes its place by a rename, which follows nothing.
 */
export class Extraction {
  files = 0;

  /** From the root down to the latest. */
  private readonly directories: Directory[] = [];
  private hasRoot = false;
  private file: OpenFile | undefined;

  constructor(
    private readonly root: string,
    private readonly onSkip?: CopyOptions['onSkip'],
  ) {}

  async add(entry: CopyEntry): Promise<void> {
    await this.commitFile();
    const path = Buffer.from(entry.path).toString('latin1');
    const { parent, location } = this.hasRoot ? await this.placeOf(path) : this.placeOfRoot(path, entry);
    const skip = (why: string): void => this.onSkip?.(Buffer.from(entry.path).toString(), why);
    const target = Buffer.from(entry.linkTarget);
    try {
      if (entry.type === FileType.DIRECTORY) await this.enter(path, location, entry.mode);
      else if (entry.type === FileType.FILE) {
        const temporary = await temporaryFor(parent, location);
        this.file = { handle: await open(temporary, 'wx', 0o600), temporary, location, entry };
      } else if (entry.type !== FileType.SYMLINK) skip(notCopyable);
      else if (staysInside(target.toString('latin1'), this.directories.length - 1)) {
        const temporary = await temporaryFor(parent, location);
        await symlink(target, temporary);
        await rename(temporary, location).catch(async (error: unknown) => {
          await rm(temporary);
          throw error;
        });
      } else skip(`it is a link to ${JSON.stringify(`${target}`)}, which may lead out of the copy`);
    } catch (error) {
      throw localFailure('write', location, error);
    }
  }

  async write(data: Uint8Array): Promise<void> {
    const { file } = this;
    if (!file) throw unsafe('data', 'which belongs to no file');
    await file.handle
      .appendFile(data)
      .catch((error) => Promise.reject(localFailure('write', file.location, error)));
  }

  async finish(): Promise<void> {
    if (!this.hasRoot) throw unsafe('', 'and nothing else');
    await this.commitFile();
    while (this.directories.length > 0) await this.leave();
  }

  /** The file under way is dropped, and any that it was to replace stays. */
  async abandon(): Promise<void> {
    if (!this.file) return;
    await this.file.handle.close().catch(() => {});
    await rm(this.file.temporary, { force: true });
  }

  private placeOfRoot(path: string, { type }: CopyEntry): { parent: Buffer; location: Buffer } {
    if (path !== '' || (type !== FileType.FILE && type !== FileType.DIRECTORY))
      throw unsafe(path, 'in place of the file or directory that was asked for');
    this.hasRoot = true;
    return { parent: Buffer.from(dirname(this.root)), location: Buffer.from(this.root) };
  }

  private async placeOf(path: string): Promise<{ parent: Buffer; location: Buffer }> {
    const names = path.split('/');
    const parent = this.directories[names.length - 1];
    if (names.some((name) => unusableName.test(name)) || parent?.path !== names.slice(0, -1).join('/'))
      throw unsafe(path, 'which is not in a directory of the copy');
    while (this.directories.length > names.length) await this.leave();
    const name = Buffer.from(names.at(-1) ?? '', 'latin1');
    return { parent: parent.location, location: below(parent.location, name) };
  }

  private async enter(path: string, location: Buffer, mode: number): Promise<void> {
    const old = await existing(location);
    if (old && !old.isDirectory())
      throw new Error(`it is ${old.isSymbolicLink() ? 'a link' : 'a file'}, not a directory`);
    if (!old) await mkdir(location, 0o700);
    this.directories.push({ path, location, mode: old ? undefined : mode });
  }

  /** Its owner may always enter and change it, so that a copy can be repeated or removed. */
  private async leave(): Promise<void> {
    const { location, mode } = this.directories.pop() as Directory;
    if (mode === undefined) return;
    await chmod(location, (mode & 0o777 & ~umask) | 0o700).catch((error) =>
      Promise.reject(localFailure('write', location, error)),
    );
  }

  private async commitFile(): Promise<void> {
    if (!this.file) return;
    const { handle, temporary, location, entry } = this.file;
    try {
      await handle.chmod(entry.mode & 0o777 & ~umask);
      if (entry.modifyTime) await handle.utimes(new Date(), timestampDate(entry.modifyTime));
      await handle.close();
      await rename(temporary, location);
    } catch (error) {
      throw localFailure('write', location, error);
    }
    this.file = undefined;
    this.files++;
  }
}

async function temporaryFor(parent: Buffer, location: Buffer): Promise<Buffer> {
  const old = await existing(location);
  if (old?.isDirectory()) throw new Error('it is a directory');
  if (old && !old.isFile() && !old.isSymbolicLink()) throw new Error(notCopyable);
  if (old?.isSymbolicLink() && linkOfTheSystem.test(await readlink(location)))
    throw new Error('it stands for an open file or a device');
  return below(parent, Buffer.from(`.torpor-${randomBytes(6).toString('hex')}`));
}
