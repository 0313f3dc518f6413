import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf, TorporError } from '#errors';
import { protocolVersion } from '../relay/frames.js';

const fileName = 'sandbox.json';
const formatVersion = 1;

const versions = z.object({ version: z.int(), relayProtocol: z.int().optional() });

const mount = z.looseObject({
  destination: z.string(),
  type: z.string(),
  source: z.string(),
  options: z.array(z.string()),
});

const config = z.looseObject({
  mounts: z.array(mount),
  linux: z.looseObject({ namespaces: z.array(z.looseObject({ type: z.string() })) }),
});

export const containerPlan = z.object({ name: z.string(), config, files: z.record(z.string(), z.string()) });

const record = z.object({
  containers: z.array(containerPlan).min(1),
  listeners: z.record(z.string(), z.int()),
  connections: z.record(z.string(), z.object({ stream: z.int(), unread: z.base64() })).optional(),
  lastOutput: z.string(),
});

/** What the host must know to restore a checkpoint, whichever release made it. */
export type CheckpointRecord = z.infer<typeof record>;

export const writeCheckpointRecord = (directory: string, content: CheckpointRecord): Promise<void> =>
  writeFile(
    join(directory, fileName),
    JSON.stringify({ version: formatVersion, relayProtocol: protocolVersion, ...content }),
  );

export async function readCheckpointRecord(directory: string): Promise<CheckpointRecord> {
  try {
    const json: unknown = JSON.parse(await readFile(join(directory, fileName), 'utf8'));
    const { version, relayProtocol = 0 } = versions.parse(json);
    if (version <= formatVersion && relayProtocol <= protocolVersion) return record.parse(json);
  } catch (cause) {
    const message = `The checkpoint's ${fileName} is missing or damaged: ${messageOf(cause)}`;
    throw new TorporError({ code: 'DATA_LOSS', reason: 'CHECKPOINT_DAMAGED', message, cause });
  }
  const message = 'The checkpoint was made by a newer Torpor. Upgrade this worker to restore it.';
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'CHECKPOINT_TOO_NEW', message });
}
