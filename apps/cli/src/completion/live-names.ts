import { TorporError } from '#errors';
import { connect, type TorporClient } from '#sdk';
import { kinds } from '../kinds/index.js';
import { nameOf } from '../kinds/kind.js';

const timeoutMs = 1500;
const maxNames = 1000;

/** The names of a noun's resources on the server. A shell can show no error, so a failure gives none. */
export async function liveNames(
  noun: string,
  { endpoint, data, atespace }: Record<string, string>,
): Promise<string[]> {
  const list = kinds.find((kind) => kind.noun === noun)?.list;
  if (!list) return [];
  const names: string[] = [];
  let client: TorporClient | undefined;
  try {
    client = connect({ endpoint, data, timeoutMs });
    for await (const { metadata } of list.items(client, { atespace, timeout: timeoutMs })) {
      if (names.push(atespace ? (metadata?.name ?? '') : nameOf(metadata)) === maxNames) break;
    }
  } catch (error) {
    if (!(error instanceof TorporError)) throw error;
  } finally {
    client?.close();
  }
  // The shell puts these on the command line as they are.
  return names.filter((name) => /^[a-z0-9/-]+$/.test(name));
}
