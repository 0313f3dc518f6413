import { Excerpt } from './excerpt.js';
import { textOf } from './file-text.js';

function excerptOf(...parts: string[]) {
  const excerpt = new Excerpt(3, 3);
  for (const part of parts) excerpt.add(part);
  return `${excerpt}`;
}

it('keeps a short output whole, and both ends of a long one', () => {
  expect(excerptOf('ab', 'cdef')).toBe('abcdef');
  expect(excerptOf('ab', 'cdef', 'g', 'hij')).toBe('abc\n[… 4 characters left out …]\nhij');
  expect(excerptOf('😀😀😀😀😀')).toBe('😀\n[… 6 characters left out …]\n😀');
});

const source = 'né 😀\r\nzwei €\n';
const utf16 = Buffer.from(`\uFEFF${source}`, 'utf16le');

it.each([
  ['UTF-8', Buffer.from(source)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${source}`)],
  ['UTF-16', utf16],
  ['big-endian UTF-16', Buffer.from(utf16).swap16()],
])('reads %s in pieces of any size', (_, file) => {
  for (let size = 4; size <= file.length; size++) {
    let whole = '';
    for (let offset = 0; offset < file.length; ) {
      const piece = textOf(file.subarray(offset, offset + size), file, {
        isLast: offset + size >= file.length,
      });
      whole += piece.text;
      offset += piece.bytesUsed;
    }
    expect(whole).toBe(source);
  }
});

it.each([[[0x61, 0]], [[0x61, 0xe9, 0x61]], [[0x61, 0xe2, 0x82]]])('takes %j for no text', (bytes) => {
  expect(textOf(Buffer.from(bytes), Buffer.from(bytes), { isLast: true })).toBeUndefined();
});
