import { messageOf, TorporError } from '#errors';
import type { ReplicatedStream } from '#event-store';
import type { AuditEntry } from '#protocol';
import { auditSubject } from './audit-stream.js';
import { type Deed, encodeEntry, entryOf } from './entries.js';

/** Records how an attempt ended. */
export type Conclude = (ending: Pick<Deed, 'outcome'> & Partial<Deed>) => Promise<void>;

/** Writes the audit record. */
export class Audit {
  constructor(readonly stream: ReplicatedStream) {}

  /** Resolves once the entry is durable, and rejects if it may not be. */
  record(deed: Deed): Promise<void> {
    return this.append(entryOf(deed));
  }

  /** Records an attempt before it can take effect. Its outcome reads as unknown until it is concluded. */
  async begin(attempt: Omit<Deed, 'outcome'>): Promise<Conclude> {
    const begun = entryOf({ ...attempt, outcome: 'unknown' });
    await this.append(begun);
    const { id, timestamp, principal } = begun;
    return (ending) => {
      const metadata = { ...attempt.metadata, ...ending.metadata };
      return this.append({ ...entryOf({ ...attempt, ...ending, metadata, principal }), id, timestamp });
    };
  }

  /** A retry may store a message twice. Readers take all messages with one id for one entry. */
  private async append(entry: AuditEntry): Promise<void> {
    await this.stream.put(auditSubject, encodeEntry(entry)).catch((error: Error) => {
      throw new TorporError({
        code: 'UNAVAILABLE',
        reason: 'AUDIT_UNAVAILABLE',
        message: `Cannot write the audit record (${messageOf(error.cause ?? error)}). Check NATS, then try again.`,
        cause: error,
      });
    });
  }
}
