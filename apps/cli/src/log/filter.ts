import { badInput } from '../bad-input.js';
import { parseRef } from '../commands/names.js';
import type { Ref } from '../kinds/kind.js';

/** Takes the nouns of the other commands too: actors, actor-template, policies. */
export const kindOf = (noun: string): string =>
  noun
    .replace(/ies$/, 'y')
    .replace(/(?<=ss)es$|(?<!s)s$/, '')
    .replace(/^actor-?template$/, 'template');

/** The resources that the arguments KIND NAME and -a ask for. */
export function placeOf(command: string, [noun = '', target]: string[], atespace?: string): Partial<Ref> {
  const ref = target === undefined ? { atespace } : parseRef(target, atespace);
  if (atespace && ref.atespace !== atespace)
    throw badInput(`"${target}" and -a ${atespace} name different atespaces. Leave one out.`);
  if (noun.includes('/')) throw badInput(`Name the kind first, as in: torpor ${command} actor ${noun}`);
  return ref;
}
