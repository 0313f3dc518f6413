import { type JsonValue, toJson } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import { LogMismatchSchema, type LogProgress, ReplayProjectionResponseSchema } from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { clearProgress, drawProgress } from '../output/progress-bar.js';
import { printDocument } from '../output/resources.js';
import { say } from '../output/terminal.js';
import { counted } from '../output/units.js';

function showProgress(label: string, progress: LogProgress | undefined): void {
  if (progress) drawProgress(label, Number(progress.sequence), Number(progress.lastSequence));
}

async function rebuild({ client, format, flags }: Session, projection?: string): Promise<void> {
  const projections: JsonValue[] = [];
  for await (const response of client.log.replayProjection({ projection }, { timeoutMs: flags.timeout })) {
    const { projection: name, progress, done, correctedRows } = response;
    showProgress(name, progress);
    if (!done) continue;
    clearProgress();
    const corrections = correctedRows === undefined ? '' : `; ${counted(correctedRows, 'row')} corrected`;
    if (format) projections.push(toJson(ReplayProjectionResponseSchema, response));
    else say(`${name} rebuilt up to sequence ${progress?.sequence}${corrections}`);
  }
  if (format) await printDocument({ projections }, format);
}

async function verify({ client, format, flags }: Session): Promise<void> {
  const mismatches: JsonValue[] = [];
  let [checked, trusted] = [0n, 0n];
  for await (const response of client.log.verifyLog({}, { timeoutMs: flags.timeout })) {
    ({ checked, trusted } = response);
    clearProgress();
    for (const mismatch of response.mismatches) {
      mismatches.push(toJson(LogMismatchSchema, mismatch));
      if (!format) say(`message ${mismatch.sequence} on ${mismatch.subject}: ${mismatch.problem}`);
    }
    showProgress('verify', response.progress);
  }
  clearProgress();
  if (format) await printDocument({ checked: String(checked), trusted: String(trusted), mismatches }, format);
  if (mismatches.length > 0) {
    const message = `${mismatches.length} of ${counted(checked + trusted, 'message')} failed the check.`;
    throw new TorporError({ code: 'DATA_LOSS', reason: 'LOG_MISMATCH', message });
  }
  const rest =
    trusted > 0n
      ? ` Took ${counted(trusted, 'message')} from before the trimmed history's end as given.`
      : '';
  if (!format) say(`Checked ${counted(checked, 'message')}: each state is the fold of its events.${rest}`);
}

export const replay = run<Flags & { verify?: boolean }>(async (session, [projection]) => {
  if (session.flags.verify && projection)
    throw badInput('--verify checks the log itself. Leave the projection out.');
  await (session.flags.verify ? verify(session) : rebuild(session, projection)).finally(clearProgress);
});
