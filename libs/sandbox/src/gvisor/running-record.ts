import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf, TorporError } from '#errors';
import { replaceFileSync } from '#file-trees';
import { containerPlan } from './checkpoint-record.js';

const fileName = 'running.json';
const formatVersion = 1;

const program = z.object({
  args: z.array(z.string()),
  env: z.array(z.string()),
  cwd: z.string(),
  user: z.object({ uid: z.int(), gid: z.int() }),
  capabilities: z.array(z.string()),
});

const record = z.object({
  runsc: z.object({ path: z.string(), flags: z.array(z.string()) }),
  kernelPid: z.int(),
  containers: z.array(z.object({ plan: containerPlan, program })).min(1),
  limits: z.object({ memoryBytes: z.number().optional(), cpuMillis: z.number().optional() }),
  listeners: z.record(z.string(), z.int()),
});

/** What another process must know to adopt a sandbox. */
export type RunningRecord = z.infer<typeof record>;

/** Not synced, since no sandbox outlives the machine. */
export function writeRunningRecord(directory: string, content: RunningRecord): void {
  replaceFileSync(
    join(directory, fileName),
    JSON.stringify({ version: formatVersion, ...record.parse(content) }),
  );
}

export async function readRunningRecord(directory: string): Promise<RunningRecord> {
  try {
    const json: unknown = JSON.parse(await readFile(join(directory, fileName), 'utf8'));
    return record.extend({ version: z.literal(formatVersion) }).parse(json);
  } catch (cause) {
    const message = `The sandbox's ${fileName} is missing, damaged or of a newer Torpor: ${messageOf(cause)}`;
    throw new TorporError({ code: 'DATA_LOSS', reason: 'SANDBOX_NOT_ADOPTABLE', message, cause });
  }
}
