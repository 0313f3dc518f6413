import { create } from '@bufbuild/protobuf';
import { unlessAborted } from '#concurrency';
import { type CopyEntry, CopyEntrySchema, type FileInfo, FileInfoSchema, FileType } from '#protocol';
import { Channel } from './channel.js';
import type { Door } from './door.js';
import { fileFailure } from './file-failures.js';
import { type Answer, garbled, number, string, Type } from './messages.js';
import type { FilePart } from './uploads.js';

type Entry = Omit<CopyEntry, '$typeName' | '$unknown'> & { path: Buffer; uid: number; gid: number };

function entryIn(answer: Answer): Entry {
  const type = answer.expect(Type.entry).number(1);
  if (!(type in FileType)) throw garbled('a file has an unknown type');
  return {
    type,
    mode: answer.number(2),
    uid: answer.number(4),
    gid: answer.number(4),
    size: answer.bigint(),
    modifyTime: answer.time(),
    path: answer.string(),
    linkTarget: answer.string(),
  };
}

const infoOf = ({ path, linkTarget, ...entry }: Entry): FileInfo =>
  create(FileInfoSchema, { ...entry, name: `${path}`, linkTarget: `${linkTarget}` });

/** A container's files. Each call is served by a process of its own there. */
export class Files {
  constructor(private readonly door: Door) {}

  async stat(path: string, followLink: boolean): Promise<FileInfo> {
    for await (const answer of this.ask(Type.stat, string(path), number(Number(followLink), 1)))
      return infoOf(entryIn(answer));
    throw garbled('it described no file');
  }

  /** The entries whose names come after `after`. `last` is given if there are more. */
  async list(path: string, after: Buffer, most: number): Promise<{ files: FileInfo[]; last?: Buffer }> {
    const entries: Entry[] = [];
    for await (const answer of this.ask(Type.listFiles, string(path), number(most + 1, 4), string(after))) {
      if (entries.length === most) return { files: entries.map(infoOf), last: entries.at(-1)?.path };
      const entry = entryIn(answer);
      if (entry.path.length > 255 || entry.linkTarget.length > 4096) throw garbled('a name is too long');
      entries.push(entry);
    }
    return { files: entries.map(infoOf) };
  }

  async *read(
    path: string,
    offset: bigint,
    length: bigint,
  ): AsyncGenerator<{ file?: FileInfo; data?: Buffer }> {
    for await (const answer of this.ask(Type.read, string(path), number(offset, 8), number(length, 8)))
      yield answer.type === Type.content ? { data: answer.rest() } : { file: infoOf(entryIn(answer)) };
  }

  async remove(path: string, recursive: boolean): Promise<void> {
    for await (const answer of this.ask(Type.remove, string(path), number(Number(recursive), 1)))
      answer.expect();
  }

  async *download(path: string): AsyncGenerator<{ totalBytes?: bigint; entry?: CopyEntry; data?: Buffer }> {
    // A file's entry waits for its first data, so that a small file is one message.
    let entry: CopyEntry | undefined;
    for await (const answer of this.ask(Type.download, string(path))) {
      const { type } = answer.expect(Type.total, Type.entry, Type.content);
      if (type === Type.total) yield { totalBytes: answer.bigint() };
      else if (type === Type.content) yield { entry, data: answer.rest() };
      else if (entry) yield { entry };
      entry = type === Type.entry ? create(CopyEntrySchema, entryIn(answer)) : undefined;
    }
    if (entry) yield { entry };
  }

  /** Describes what then lies at the path. */
  async upload(path: string, parts: AsyncIterable<FilePart>): Promise<FileInfo> {
    const channel = new Channel(await this.door.open(), fileFailure);
    let isOver = false;
    const sendAll = async (): Promise<void> => {
      await channel.send(Type.upload, string(path));
      for await (const part of parts) {
        if (isOver) return;
        await channel.send(...part);
      }
      await channel.send(Type.finish);
    };
    try {
      // A refusal may come at any time, and ends the sending.
      const answer = channel.receive();
      await unlessAborted(Promise.all([answer, sendAll()]), this.door.signal);
      return infoOf(entryIn(await answer));
    } finally {
      isOver = true;
      channel.destroy();
    }
  }

  private async *ask(type: Type, ...fields: Buffer[]): AsyncGenerator<Answer> {
    const { signal } = this.door;
    const channel = new Channel(await this.door.open(), fileFailure);
    // A caller that has stopped reading must not keep the actor awake once its call has ended.
    const destroy = (): void => channel.destroy();
    signal.addEventListener('abort', destroy);
    try {
      signal.throwIfAborted();
      void channel.send(type, ...fields);
      for (let answer = await channel.receive(); answer.type !== Type.done; answer = await channel.receive())
        yield answer;
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      signal.removeEventListener('abort', destroy);
      destroy();
    }
  }
}
