import { toJson } from '@bufbuild/protobuf';
import { hasReason } from '#errors';
import { type FileInfo, FileInfoSchema, FileType, type RemotePath, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';
import { formatTimestamp } from '../output/units.js';
import { type PlaceFlags, remotePathOf } from './places.js';

const typeLetters: Partial<Record<FileType, string>> = {
  [FileType.FILE]: '-',
  [FileType.DIRECTORY]: 'd',
  [FileType.SYMLINK]: 'l',
};

const columns: Columns<FileInfo> = {
  MODE: ({ type, mode }) =>
    (typeLetters[type] ?? '?') +
    Array.from('rwxrwxrwx', (letter, index) => (mode & (0o400 >> index) ? letter : '-')).join(''),
  OWNER: ({ uid, gid }) => `${uid}:${gid}`,
  SIZE: ({ size }) => String(size),
  MODIFIED: ({ modifyTime }) => formatTimestamp(modifyTime),
  NAME: ({ name, linkTarget }) => (linkTarget ? `${name} -> ${linkTarget}` : name),
};

const maxListed = 1_000_000;

async function entriesOf({ files }: TorporClient, remote: RemotePath): Promise<FileInfo[]> {
  const found: FileInfo[] = [];
  try {
    for (let pageToken = ''; found.length < maxListed; ) {
      const page = await files.listFiles({ ...remote, pageToken });
      found.push(...page.files);
      pageToken = page.nextPageToken;
      if (!pageToken) return found;
    }
  } catch (error) {
    if (!hasReason(error, 'NOT_A_DIRECTORY')) throw error;
    return [(await files.statFile(remote)).file ?? []].flat();
  }
  throw badInput('The directory has over a million entries. Page through it with the API.');
}

export const list = run<PlaceFlags>(async ({ client, flags, format }, [text = '']) => {
  const files = await entriesOf(client, remotePathOf(text, flags));
  if (format) await printDocument({ files: files.map((file) => toJson(FileInfoSchema, file)) }, format);
  else if (files.length > 0) process.stdout.write(formatTable(columns, files));
  else remark('The directory is empty.');
});

export const remove = run<PlaceFlags & { recursive?: boolean }>(async ({ client, flags }, texts) => {
  for (const [index, remote] of texts.map((text) => remotePathOf(text, flags)).entries()) {
    await client.files.removeFile({ ...remote, recursive: flags.recursive });
    say(`${texts[index]} removed`);
  }
});
