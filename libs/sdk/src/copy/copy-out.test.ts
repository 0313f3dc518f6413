import {
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { DownloadFilesResponseSchema, FileType } from '#protocol/public';
import { refusalOf, temporaryDirectory } from '#test-harness';
import { copyOut } from './index.js';

const sent = (path: string, type: FileType, { data = '', target = '', mode = 0o755 } = {}) =>
  create(DownloadFilesResponseSchema, {
    entry: { path: Buffer.from(path), type, mode, linkTarget: Buffer.from(target) },
    data: Buffer.from(data),
  });
const directory = (path: string) => sent(path, FileType.DIRECTORY);
const file = (path: string, mode = 0o644) => sent(path, FileType.FILE, { data: 'new', mode });
const link = (path: string, target: string) => sent(path, FileType.SYMLINK, { target });

let root: string;
let target: string;
let skipped: string[];

beforeEach(() => {
  root = temporaryDirectory();
  target = join(root, 'target');
  skipped = [];
  mkdirSync(target);
  mkdirSync(join(root, 'outside'));
  writeFileSync(join(root, 'outside/secret'), 'old');
});

afterEach(() => {
  expect(readdirSync(root)).toEqual(['outside', 'target']);
  expect(readdirSync(join(root, 'outside'))).toEqual(['secret']);
  expect(readFileSync(join(root, 'outside/secret'), 'utf8')).toBe('old');
});

/** Copies from an actor that sends exactly this. */
function copy(...responses) {
  async function* downloadFiles() {
    for (const response of responses) {
      if (response instanceof Error) throw response;
      yield response;
    }
  }
  const remote = { actor: { atespace: 'a', name: 'b' }, path: '/' };
  return copyOut({ files: { downloadFiles } }, remote, target, { onSkip: (path) => skipped.push(path) });
}

describe('what is copied out of an actor', () => {
  it('does not replace a link such as /dev/stderr', async () => {
    symlinkSync('/proc/self/fd/2', join(target, 'stderr'));
    expect((await refusalOf(copy(directory(''), file('stderr')))).message).toContain('an open file');
    expect(readlinkSync(join(target, 'stderr'))).toBe('/proc/self/fd/2');
  });

  it.each([
    ['a way up', [file('../outside/secret')]],
    ['a way up from below', [directory('a'), file('a/../../outside/secret')]],
    ['the directory above', [directory('..'), file('../escaped')]],
    ['an absolute path', [file('/escaped')]],
    ['a second root', [directory(''), file('escaped')]],
    ['a file in a link', [link('a', '.'), file('a/escaped')]],
    ['a file in a link that was left out', [link('a', '../outside'), file('a/secret')]],
    ['a file in a directory that it has left', [directory('a'), directory('b'), file('a/late')]],
    ['data for a link', [sent('a', FileType.SYMLINK, { target: 'b', data: 'new' })]],
  ])('is stopped at %s', async (_, entries) => {
    expect((await refusalOf(copy(directory(''), ...entries))).reason).toBe('UNSAFE_ENTRY');
  });

  it('cannot be a link itself', async () => {
    expect((await refusalOf(copy(link('', 'outside')))).reason).toBe('UNSAFE_ENTRY');
  });

  it('keeps the links that stay inside, and leaves out the rest and devices', async () => {
    await copy(
      ...[directory(''), file('a'), link('here', '.'), link('chained', 'here/../outside')],
      ...[link('absolute', join(root, 'outside')), sent('device', FileType.OTHER)],
      ...[directory('d'), link('d/up', '../a'), link('d/out', '../../outside')],
    );
    expect(skipped).toEqual(['chained', 'absolute', 'device', 'd/out']);
    expect(readdirSync(target)).toEqual(['a', 'd', 'here']);
    expect(readFileSync(join(target, 'd/up'), 'utf8')).toBe('new');
  });

  it('goes through no link that was there, and gets no dangerous mode', async () => {
    symlinkSync('../outside', join(target, 'folder'));
    symlinkSync('../outside/secret', join(target, 'soft'));
    linkSync(join(root, 'outside/secret'), join(target, 'hard'));
    const copying = copy(
      directory(''),
      file('soft'),
      file('hard', 0o6777),
      directory('folder'),
      file('folder/secret'),
    );
    expect((await refusalOf(copying)).message).toMatch(/folder" here: it is a link, not a directory/);
    expect(readFileSync(join(target, 'soft'), 'utf8')).toBe('new');
    expect(statSync(join(target, 'hard')).mode & 0o7777).toBe(0o755);
  });

  it('leaves the old file, and nothing of the new, when the call fails', async () => {
    writeFileSync(join(target, 'a'), 'old');
    await expect(copy(directory(''), file('a'), new Error('cut off'))).rejects.toThrow('cut off');
    expect([readdirSync(target), readFileSync(join(target, 'a'), 'utf8')]).toEqual([['a'], 'old']);
  });
});
