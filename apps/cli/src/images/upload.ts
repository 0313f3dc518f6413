import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hasCode, TorporError } from '#errors';
import { importImages, type PackedImage, packImage } from '#images';
import { type TorporClient, uploadImage } from '#sdk';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { remark, say } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { stopSignals } from '../stop-signal.js';

/** An image can be gigabytes, so its scratch files go even when the command is interrupted. */
export function withScratch<Result>(work: (scratch: string) => Promise<Result>): Promise<Result> {
  const scratch = mkdtempSync(join(tmpdir(), 'torpor-pack-'));
  const remove = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  for (const signal of stopSignals) {
    process.once(signal, () => {
      remove();
      process.kill(process.pid, signal);
    });
  }
  return work(scratch).finally(remove);
}

export async function upload(client: TorporClient, image: PackedImage, atespace?: string): Promise<string> {
  const sent = await uploadImage(client, image, atespace).catch((cause: unknown) => {
    if (atespace || !hasCode(cause, 'PERMISSION_DENIED')) throw cause;
    const message = `Name the image's atespace with -a, or else it is for all atespaces: ${cause.message}`;
    throw new TorporError({ ...cause, message, cause });
  });
  const bytes = sent.reduce((total, { size }) => total + size, 0);
  remark(sent.length > 0 ? `Uploaded ${formatBytes(bytes)}B.` : 'The server has this image already.');
  return image.reference;
}

export const imagePack = run<Flags & { with?: string[] }>(({ client, flags }, [directory = '']) =>
  withScratch(async (scratch) => {
    const image = await packImage({ directory, programs: flags.with ?? [], scratch });
    say(await upload(client, image, flags.atespace));
  }),
);

export const imageImport = run<Flags & { name?: string }>(({ client, flags }, [path = '']) =>
  withScratch(async (scratch) => {
    for (const image of await importImages({ path, name: flags.name, scratch }))
      say(await upload(client, image, flags.atespace));
  }),
);
