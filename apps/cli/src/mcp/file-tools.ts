import { z } from 'zod';
import { badInput } from '../bad-input.js';
import { imageTypeOf, textOf } from './file-text.js';
import type { Sandboxes } from './sandboxes.js';
import { destroys, firstOf, note, reads, sandbox, type Tools } from './tools.js';

const pieceBytes = 32 * 1024;
const previewBytes = 256;
const signatureBytes = 12;
const maxImageBytes = 1024 * 1024;
const maxListed = 500;

const path = z.string().min(1).describe('A path in the sandbox: absolute, or from its working directory.');

function fromBase64(content: string): Buffer {
  const compact = content.replace(/\s/g, '');
  const bytes = Buffer.from(compact, 'base64');
  if (bytes.toString('base64').replace(/={1,2}$/, '') === compact.replace(/={1,2}$/, '')) return bytes;
  throw badInput('The content is not base64, so nothing was written. For text, leave "encoding" out.');
}

export function addFileTools(tools: Tools, sandboxes: Sandboxes): void {
  tools.add('read_file', {
    title: 'Read a file',
    description:
      `Reads up to ${pieceBytes / 1024} KiB of a file in a sandbox. Text comes as text, a PNG, JPEG, GIF or WebP ` +
      'of up to 1 MiB as an image, and of any other file a short preview in base64.',
    annotations: reads,
    input: {
      sandbox,
      path,
      offset: z
        .int()
        .min(0)
        .default(0)
        .describe('The byte to start at, such as the next_offset of an earlier call.'),
      encoding: z
        .enum(['auto', 'base64'])
        .default('auto')
        .describe('"base64" gives the exact bytes of any file.'),
    },
    output: {
      content: z.string(),
      encoding: z.enum(['text', 'base64', 'image']),
      size: z.number().describe('Of the whole file, in bytes.'),
      next_offset: z.number().optional().describe('Present if the file goes on.'),
      note,
    },
    async run({ sandbox: name, path, offset, encoding }, { signal, attach }) {
      const { files } = await sandboxes.open(name, signal);
      // One byte more tells whether it goes on, which the size of a file in /proc does not.
      const bytes = await files.read(path, { offset, length: pieceBytes + 1, signal });
      const { size } = await files.stat(path, { signal });
      const piece = bytes.subarray(0, pieceBytes);
      const upTo = (used: number): { size: number; next_offset?: number; note?: string } =>
        used < bytes.length
          ? {
              size,
              next_offset: offset + used,
              note: 'The file goes on. Call again with next_offset as "offset".',
            }
          : { size };
      if (encoding === 'base64')
        return { content: piece.toString('base64'), encoding, ...upTo(piece.length) };

      const start = offset === 0 ? piece : await files.read(path, { length: signatureBytes, signal });
      const mimeType = imageTypeOf(start);
      if (mimeType && size <= maxImageBytes) {
        const image = await files.read(path, { maxBytes: maxImageBytes, signal });
        attach({ type: 'image', mimeType, data: image.toString('base64') });
        return { content: '', encoding: 'image' as const, size };
      }
      const text = textOf(piece, start, { isLast: piece.length === bytes.length });
      if (text) return { content: text.text, encoding: 'text' as const, ...upTo(text.bytesUsed) };
      const preview = piece.subarray(0, previewBytes);
      return {
        content: preview.toString('base64'),
        encoding: 'base64' as const,
        ...upTo(preview.length),
        note: mimeType
          ? 'This image is over 1 MiB, so this is only a preview of its bytes. Make a smaller copy with exec.'
          : `This is not UTF-8 or UTF-16 text, so at most ${previewBytes} bytes are shown. Examine it with exec, or set "encoding" to "base64".`,
      };
    },
  });

  tools.add('write_file', {
    title: 'Write a file',
    description:
      'Creates a file in a sandbox, or replaces all of it in one step. Missing directories are made.',
    annotations: { ...destroys, idempotentHint: true },
    input: {
      sandbox,
      path,
      content: z.string(),
      encoding: z.enum(['text', 'base64']).default('text').describe('"base64" for a binary file.'),
      executable: z.boolean().optional().describe('Default: as the file that it replaces, or else false.'),
    },
    output: { size: z.number().describe('In bytes.') },
    async run({ sandbox: name, path, content, encoding, executable }, { signal }) {
      const data = encoding === 'base64' ? fromBase64(content) : content;
      const mode = executable === undefined ? undefined : executable ? 0o755 : 0o644;
      const { files } = await sandboxes.open(name, signal);
      return { size: (await files.write(path, data, { mode, signal })).size };
    },
  });

  tools.add('list_files', {
    title: 'List a directory',
    description: 'Lists one directory of a sandbox, by name. To search a tree, run find or grep with exec.',
    annotations: reads,
    input: { sandbox, path: path.default('.') },
    output: {
      files: z.array(
        z.object({
          name: z.string(),
          type: z.enum(['file', 'directory', 'symlink', 'other']),
          size: z.number(),
          link_target: z.string().optional(),
        }),
      ),
      note,
    },
    async run({ sandbox: name, path }, { signal }) {
      const { files } = await sandboxes.open(name, signal);
      const [first, more] = await firstOf(files.list(path, { signal }), maxListed);
      return {
        files: first.map(({ name, type, size, linkTarget }) => ({
          name,
          type,
          size,
          link_target: linkTarget,
        })),
        note: more
          ? `Only the first ${maxListed} are shown. Run find with exec for the ones you need.`
          : undefined,
      };
    },
  });
}
