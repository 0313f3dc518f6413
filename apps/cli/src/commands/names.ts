import { badInput } from '../bad-input.js';
import type { Kind, Ref, Resource } from '../kinds/kind.js';

/** Reads NAME or ATESPACE/NAME. */
export function parseRef(text: string, defaultAtespace = ''): Ref {
  const [, atespace = defaultAtespace, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  if (!name) throw badInput(`${JSON.stringify(text)} is not a name. Write NAME or ATESPACE/NAME.`);
  return { atespace, name };
}

/** The resource that an argument names, given the value of -a. */
export function targetOf(
  { noun, scoped, mayBeGlobal }: Pick<Kind, 'noun' | 'scoped' | 'mayBeGlobal'>,
  text: string,
  atespace?: string,
): Ref {
  if (!scoped) return { atespace: '', name: text };
  const ref = parseRef(text, atespace);
  if (!ref.atespace && !mayBeGlobal) {
    throw badInput(`Say which atespace ${noun} "${text}" is in: write ATESPACE/${text}, or add -a ATESPACE.`);
  }
  if (atespace && ref.atespace !== atespace) {
    throw badInput(`"${text}" and -a ${atespace} name different atespaces. Leave one out.`);
  }
  return ref;
}

export const refOf = ({ metadata }: Resource): Ref => ({
  atespace: metadata?.atespace ?? '',
  name: metadata?.name ?? '',
});

/** Reads a flag that names something in the atespace of `beside`, as NAME or ATESPACE/NAME. */
export function siblingName(flag: string, text: string, beside: Ref): string {
  const { atespace, name } = parseRef(text, beside.atespace);
  if (atespace === beside.atespace) return name;
  throw badInput(`${flag} must name something in the atespace "${beside.atespace}", not "${atespace}".`);
}
