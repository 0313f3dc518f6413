import { renameSync, type WriteFileOptions, writeFileSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';

type Options = Pick<Exclude<WriteFileOptions, string | null>, 'mode' | 'flush'>;

/** A reader finds the old content or the new, and never a part. For a file that has one writer at a time. */
export async function replaceFile(file: string, content: string, options?: Options): Promise<void> {
  await writeFile(`${file}.new`, content, options);
  await rename(`${file}.new`, file);
}

export function replaceFileSync(file: string, content: string, options?: Options): void {
  writeFileSync(`${file}.new`, content, options);
  renameSync(`${file}.new`, file);
}
