import type { TorporClient } from '../connect.js';
import type { CopyOptions, CopyResult, RemotePath } from './copying.js';
import { Extraction } from './extraction.js';

/**
 * Makes `localPath` a copy of an actor's file, or adds to it all that is in an actor's directory. Whatever the
 * actor sends, nothing is written outside it, and no link is made that leads out of it.
 */
export async function copyOut(
  { files }: Pick<TorporClient, 'files'>,
  { actor, container, path }: RemotePath,
  localPath: string,
  { signal, onProgress, onSkip }: CopyOptions = {},
): Promise<CopyResult> {
  const extraction = new Extraction(localPath, onSkip);
  const call = new AbortController();
  const options = { signal: signal ? AbortSignal.any([signal, call.signal]) : call.signal };
  let [bytes, total] = [0, 0];
  try {
    for await (const { totalBytes, entry, data } of files.downloadFiles(
      { actor, container, path },
      options,
    )) {
      total ||= Number(totalBytes);
      if (entry) await extraction.add(entry);
      if (data.length > 0) await extraction.write(data);
      bytes += data.length;
      onProgress?.(bytes, Math.max(bytes, total));
    }
    await extraction.finish();
    return { files: extraction.files, bytes };
  } catch (error) {
    call.abort();
    await extraction.abandon();
    throw error;
  }
}
