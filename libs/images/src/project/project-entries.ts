import { buffer } from 'node:stream/consumers';
import { appDirectory, appEntries } from '../app-layer.js';
import type { LayerEntry } from '../write-layer.js';
import type { Project } from './project.js';

/** History is not needed to run, and Python's caches go by file times, which an image does not keep. */
export const leftOut = /(^|\/)(\.git|__pycache__)(\/|$)/;

const maxScriptBytes = 1024 * 1024;

/** The project's files as they must be at /app, where links and a virtual environment's paths still hold. */
export async function* projectEntries(project: Project): AsyncGenerator<LayerEntry> {
  for await (const entry of appEntries(project.folder)) {
    const { header, content } = entry;
    if (leftOut.test(header.name)) continue;
    if (header.type === 'symlink') {
      yield { header: { ...header, linkname: project.inImage(header.linkname ?? '') } };
    } else if (content && (header.size ?? 0) < maxScriptBytes && namesPaths(header.name, project)) {
      const moved = movedScript(Buffer.isBuffer(content) ? content : await buffer(content), project);
      yield { header: { ...header, size: moved.length }, content: moved };
    } else yield entry;
  }
}

/** An environment's scripts name its Python by absolute path, and an editable install so names its source. */
function namesPaths(name: string, { environment }: Project): boolean {
  const inside = `${appDirectory}/${environment?.name}/`;
  if (!environment || !name.startsWith(inside)) return false;
  return /^bin\/[^/]+$|\.pth$|\/__editable__[^/]*\.py$/.test(name.slice(inside.length));
}

function movedScript(content: Buffer, { spellings, environment }: Project): Buffer {
  if (content.includes(0)) return content;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const bytesOf = (text: string): string => Buffer.from(text).toString('latin1');
  let text = content.toString('latin1');
  for (const folder of spellings) {
    const literal = bytesOf(folder).replace(/[^\w/]/g, '\\$&');
    text = text.replace(new RegExp(`(?<![\\w./-])${literal}(?![\\w.-])`, 'g'), `/${appDirectory}`);
  }
  // For an environment that was made in another place.
  const python = bytesOf(`#!/${appDirectory}/${environment?.name}/bin/python`);
  return Buffer.from(
    text.replace(/^#!\S*\/bin\/python[\d.]*/, () => python),
    'latin1',
  );
}
