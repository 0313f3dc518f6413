import { DiscardPolicy, StorageType } from 'nats';
import { TorporError } from '#errors';
import type { Nats } from '#messaging';
import { ReplicatedStream } from './replicated-stream.js';

const notesStreamName = 'TORPOR_LOG_NOTES';

const root = 'torpor.notes';
const formatVersion = 1;

export type Note<Value> = { value: Value; revision: number };

/** What is kept about the log, beside it: JSON values by key. A key is made of subject tokens. */
export class LogNotes {
  private constructor(
    private readonly stream: ReplicatedStream,
    private readonly prefix: string,
  ) {}

  static async open(nats: Nats): Promise<LogNotes> {
    const settings = {
      name: notesStreamName,
      subjects: [`${root}.>`],
      storage: StorageType.File,
      num_replicas: nats.replicas,
      max_msgs_per_subject: 1,
      discard: DiscardPolicy.Old,
    };
    return new LogNotes(await ReplicatedStream.open(nats, notesStreamName, async () => settings), `${root}.`);
  }

  /** The notes about one log, which a log that replaces it does not inherit. */
  about(logId: string): LogNotes {
    return new LogNotes(this.stream, `${root}.${logId.replace(/[^\w-]/g, '-')}.`);
  }

  async read<Value>(key: string): Promise<Note<Value> | undefined> {
    const entry = await this.stream.last(this.prefix + key);
    if (!entry) return undefined;
    const { version, value } = JSON.parse(Buffer.from(entry.data).toString());
    if (version === formatVersion) return { value, revision: entry.sequence };
    throw new TorporError({
      code: 'DATA_LOSS',
      reason: 'LOG_UNREADABLE',
      message: `Cannot read the log's note ${key}: its version is ${version}. If a newer Torpor wrote it, run that version.`,
    });
  }

  /** The keys below a prefix, without it. */
  async keysUnder(prefix: string): Promise<string[]> {
    const start = `${this.prefix}${prefix}.`;
    return (await this.stream.subjects(`${start}>`)).map((subject) => subject.slice(start.length));
  }

  write(key: string, value: unknown): Promise<void> {
    return this.stream.put(this.prefix + key, encode(value));
  }

  /** Writes if the note still has this revision (0 for none), and says whether it did. */
  async replace(key: string, value: unknown, revision: number): Promise<boolean> {
    return (await this.stream.append(this.prefix + key, encode(value), revision)) !== undefined;
  }

  async remove(key: string, { overwrite = false } = {}): Promise<void> {
    const entry = await this.stream.last(this.prefix + key);
    if (entry) await this.stream.remove(entry.sequence, { overwrite });
  }
}

const encode = (value: unknown): Uint8Array => Buffer.from(JSON.stringify({ version: formatVersion, value }));
