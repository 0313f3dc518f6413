import { TorporError } from '#errors';

const storedVersion = 1;

/** The form in which this service keeps a value in the vault. */
export const encode = (value: object): Buffer =>
  Buffer.from(JSON.stringify({ version: storedVersion, value }));

export function decode<Value>(stored: Buffer): Value {
  const { version, value }: { version: number; value: Value } = JSON.parse(stored.toString());
  if (version <= storedVersion) return value;
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'VAULT_TOO_NEW',
    message: `The vault holds keys in the format ${version}, from a newer Torpor. Run that version.`,
  });
}
