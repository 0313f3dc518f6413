const [introducer, bell] = ['\x1b', '\x07'];
const escapeSequence = new RegExp(
  `${introducer}(\\[[0-?]*[ -/]*[@-~]|\\][^${bell}${introducer}]*(${bell}|${introducer}\\\\))`,
  'g',
);

/** A program's output, without what is meant for a terminal or would reorder the text around it. */
export const plainText = (text: string): string =>
  text
    .replace(escapeSequence, '')
    .replace(/\r(?=[^\r\n])/g, ' ')
    .replace(/(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu, '');
