import { TorporError } from '#errors';

const grammar = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:([KMGTPE])i|([mkMGTPE])|[eE]([+-]?\d+))?$/;
const powersOfTen: Record<string, number> = { m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const maxLength = 32;
/** Past this exponent the result no longer changes, and 10 ** exponent would take long to work out. */
const maxExponent = 100;
const largest = BigInt(Number.MAX_SAFE_INTEGER);

/**
 * A Kubernetes quantity such as "250m" or "1.5Gi", counted in units of 10 ** -decimals. It is rounded away
 * from zero and capped at the largest safe integer. The arithmetic is exact: 1.1 * 1000 in floating point
 * would round up to 1101.
 */
function parseQuantity(quantity: string, decimals = 0): number {
  const match = quantity.length <= maxLength ? grammar.exec(quantity) : null;
  if (!match) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_QUANTITY',
      message: `${JSON.stringify(quantity.slice(0, 64))} is not a quantity. Write it like 2, 250m, 1.5G or 256Mi.`,
    });
  }
  const [, sign, whole = '', fraction = '', binarySuffix, decimalSuffix = '', writtenExponent = '0'] = match;
  const kibiPower = binarySuffix ? 'KMGTPE'.indexOf(binarySuffix) + 1 : 0;
  const exponent = (powersOfTen[decimalSuffix] ?? Number(writtenExponent)) + decimals - fraction.length;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(kibiPower);
  const scale = 10n ** BigInt(Math.min(Math.abs(exponent), maxExponent));
  const exact = exponent >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const magnitude = exact < largest ? exact : largest;
  return Number(sign === '-' ? -magnitude : magnitude);
}

export const cpuMillis = (quantity: string): number => parseQuantity(quantity, 3);

export const memoryBytes = (quantity: string): number => parseQuantity(quantity);
