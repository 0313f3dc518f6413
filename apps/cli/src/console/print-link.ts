import { consolePath, createLink, linksDirectory } from '#console-links';
import { TorporError } from '#errors';
import { connectionFile, defaultDataDirectory, readConnection } from '#sdk';
import { badInput } from '../bad-input.js';
import type { Flags } from '../commands/session.js';
import { say } from '../output/terminal.js';

const elsewhere = `open ${consolePath} on a gateway's HTTP port, and sign in with a token.`;

export async function printLink(flags: Pick<Flags, 'data' | 'endpoint' | 'tokenFile'>): Promise<void> {
  // The link would be taken for one to that server, or with that user's rights.
  if (flags.endpoint || flags.tokenFile)
    throw badInput(`A link signs in as root to the local Torpor. For another server or user, ${elsewhere}`);
  const data = flags.data || defaultDataDirectory();
  const connection = readConnection(data);
  if (!connection) {
    const message =
      `No Torpor is running here: there is no ${connectionFile(data)}. Start one with "torpor up". ` +
      `In a cluster, ${elsewhere}`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'NOT_RUNNING', message });
  }
  say(await createLink(linksDirectory(data), connection));
}
