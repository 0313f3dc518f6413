import { InvalidArgumentError } from 'commander';

// Flags are read before the domain is loaded, so this repeats the forms that the API takes.

const millisecondsPer: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const part = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

/** In milliseconds. Undefined if the text is no duration. */
export function parseDuration(text: string): number | undefined {
  if (text === '' || text.replace(part, '') !== '') return undefined;
  return [...text.matchAll(part)].reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (millisecondsPer[unit] ?? 0),
    0,
  );
}

type Rules = {
  longest: string;
  examples: string;
  mayBeZero?: boolean;
  /** Whether "30" means 30s. Not where the user may well mean hours or days. */
  bareSeconds?: boolean;
};

/** Makes the parser of a flag, which gives whole milliseconds. */
export const duration =
  ({ longest, examples, mayBeZero, bareSeconds }: Rules) =>
  (text: string): number => {
    const withUnit = bareSeconds && /^[\d.]+$/.test(text) ? `${text}s` : text;
    const ms = Math.round(parseDuration(withUnit) ?? Number.NaN);
    if ((ms > 0 || mayBeZero) && ms <= Number(parseDuration(longest))) return ms;
    throw new InvalidArgumentError(`Give a time of up to ${longest}, such as ${examples}.`);
  };

/** For how long to wait for something. */
export const parseWait = duration({ longest: '24h', examples: '30s, 5m or 1h30m', bareSeconds: true });

/** For how long a rotated secret stays valid. */
export const parseOverlap = duration({ longest: '7d', examples: '0s, 30m or 24h', mayBeZero: true });

/** Rounds up, for a field of the API. An unset flag leaves the field unset. */
export const wholeSeconds = (ms: number | undefined): number | undefined => ms && Math.ceil(ms / 1000);
