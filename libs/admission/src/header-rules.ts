import { isTimerHeader } from '#http-fields';
import type { Violation } from './violations.js';

const reservedHeader =
  /^(torpor[-_].*|connection|content-length|expect|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/i;

/** Of a request that Torpor is to send an actor. */
export function* badHeaders(headers: Record<string, string>, field: string): Generator<Violation> {
  const seen = new Set<string>();
  for (const [name, value] of Object.entries(headers)) {
    const path = `${field}[${JSON.stringify(name)}]`;
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) yield { path, cause: 'is not the name of a header' };
    else if (reservedHeader.test(name) || isTimerHeader(name)) yield { path, cause: "is Torpor's to set" };
    else if (seen.has(name.toLowerCase())) yield { path, cause: 'is there twice' };
    else if (/[^\t -~]/.test(value)) yield { path, cause: 'must be printable ASCII' };
    seen.add(name.toLowerCase());
  }
}
