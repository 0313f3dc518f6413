import { consolePath, createLink, linksDirectory } from '#console-links';
import { TorporError } from '#errors';
import { connectionFile, defaultDataDirectory, readConnection } from '#sdk';
import { say } from '../output/terminal.js';

export async function printLink(data: string = defaultDataDirectory()): Promise<void> {
  const connection = readConnection(data);
  if (!connection) {
    const message =
      `No Torpor is running here: there is no ${connectionFile(data)}. Start one with "torpor up". ` +
      `In a cluster, open ${consolePath} on a gateway's HTTP port, and sign in with a token.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'NOT_RUNNING', message });
  }
  say(await createLink(linksDirectory(data), connection));
}
