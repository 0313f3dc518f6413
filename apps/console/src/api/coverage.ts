import type { PolicyRule } from '#protocol/public';

/** The kinds whose changes the pages follow. */
export const kinds = ['actor', 'atespace', 'point', 'stack', 'tag', 'template', 'worker'] as const;

export type Kind = (typeof kinds)[number];

type Rule = Pick<PolicyRule, 'resource' | 'verbs' | 'atespace'>;

const gives = ({ resource, verbs }: Rule, kind: Kind, wanted: string[]): boolean =>
  [kind, '*'].includes(resource) && verbs.some((verb) => verb === '*' || wanted.includes(verb));

/** Whether a watch tells this user of each change to what it can read. One that leaves some out does not say so. */
export const watchesAllItReads = (rules: Rule[]): boolean =>
  kinds.every((kind) => {
    const watched = rules.filter((rule) => gives(rule, kind, ['watch'])).map(({ atespace }) => atespace);
    return rules
      .filter((rule) => gives(rule, kind, ['get', 'list']))
      .every(({ atespace }) => watched.some((each) => ['', '*', atespace].includes(each)));
  });
