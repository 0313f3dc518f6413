import { InvalidArgumentError } from 'commander';

export const wholeNumber =
  (lowest: number, highest: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= lowest && Number(text) <= highest) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${lowest} to ${highest}.`);
  };

export const parsePort = wholeNumber(1, 65_535);

/** For a number whose range the server judges. It fits any integer field of the API. */
export function parseCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}
