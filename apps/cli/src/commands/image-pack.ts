import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packImage } from '#images';
import { uploadImage } from '#sdk';
import { remark, say } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { run } from './run.js';
import type { Flags } from './session.js';

/** An image can be gigabytes, so its scratch files go even when the command is interrupted. */
async function withScratch(work: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), 'torpor-pack-'));
  const remove = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => {
      remove();
      process.kill(process.pid, signal);
    });
  }
  await work(scratch).finally(remove);
}

export const imagePack = run<Flags & { with?: string[] }>(({ client, flags }, [directory = '']) =>
  withScratch(async (scratch) => {
    const image = await packImage({ directory, programs: flags.with ?? [], scratch });
    const sent = await uploadImage(client, image);
    const bytes = sent.reduce((total, { size }) => total + size, 0);
    remark(sent.length > 0 ? `Uploaded ${formatBytes(bytes)}B.` : 'The server has this image already.');
    say(image.reference);
  }),
);
