/** UTF-8, or UTF-16 if a byte-order mark says so. */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8';
}

/** The text of a file, without its byte-order mark. What cannot be decoded becomes U+FFFD. */
export const textOf = (bytes: Uint8Array): string => new TextDecoder(encodingOf(bytes)).decode(bytes);

/** The name of a resource: 1 to 63 lower-case letters, digits and inner hyphens. For use inside a larger pattern. */
export const shortNameSource = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';

export const shortNamePattern = new RegExp(`^${shortNameSource}$`);
