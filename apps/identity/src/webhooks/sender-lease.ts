import { randomUUID } from 'node:crypto';
import { endsWithin, pause } from '#concurrency';
import type { LogNotes } from '#event-store';

const key = 'webhook-sender';
const leaseMs = 10_000;
const trustedMs = 8000;
const renewalMs = 2000;
const lookMs = 1000;

/**
 * Waits until no other replica sends, and runs `work` for as long as this one may. Each judges by its own
 * monotonic clock: a holder stops before the others have seen its note unchanged for a whole lease.
 */
export async function withSenderLease(
  notes: LogNotes,
  signal: AbortSignal,
  work: (term: AbortSignal) => Promise<void>,
): Promise<void> {
  const holder = randomUUID();
  const term = new AbortController();
  const end = (): void => term.abort(signal.reason ?? new Error('The right to send webhooks has lapsed.'));
  let lapse: NodeJS.Timeout | undefined;

  async function write(revision: number): Promise<boolean> {
    const sentAt = performance.now();
    if (!(await notes.replace(key, { holder, beat: randomUUID() }, revision))) return false;
    clearTimeout(lapse);
    if (!term.signal.aborted) lapse = setTimeout(end, sentAt + trustedMs - performance.now());
    return true;
  }

  async function ownRevision(): Promise<number | undefined> {
    const note = await notes.read<{ holder: string }>(key);
    return note?.value.holder === holder ? note.revision : undefined;
  }

  async function renew(): Promise<void> {
    for (;;) {
      await pause(renewalMs, term.signal);
      const revision = await ownRevision();
      if (!revision || term.signal.aborted || !(await write(revision))) return;
    }
  }

  async function release(): Promise<void> {
    const revision = await ownRevision();
    if (revision) await notes.replace(key, { holder: '' }, revision);
  }

  while (!(await write(await vacancy(notes, signal))));
  signal.addEventListener('abort', end, { once: true });
  try {
    signal.throwIfAborted();
    renew().then(end, end);
    await work(term.signal);
  } finally {
    signal.removeEventListener('abort', end);
    end();
    clearTimeout(lapse);
    // Otherwise the next replica waits for the lease to end.
    await endsWithin(release(), renewalMs).catch(() => {});
  }
}

/** The revision of a note that nobody holds any more. */
async function vacancy(notes: LogNotes, signal: AbortSignal): Promise<number> {
  let seen = { revision: 0, at: 0 };
  for (;;) {
    const askedAt = performance.now();
    const note = await notes.read<{ holder: string }>(key);
    if (!note?.value.holder) return note?.revision ?? 0;
    if (note.revision !== seen.revision) seen = { revision: note.revision, at: performance.now() };
    else if (askedAt - seen.at >= leaseMs) return note.revision;
    await pause(lookMs, signal);
  }
}
