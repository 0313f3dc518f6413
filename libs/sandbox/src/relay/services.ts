import type { Duplex } from 'node:stream';
import type { Service } from '../driver.js';
import { FrameType } from './frames.js';
import type { RelayLink } from './link.js';
import { encodeRequest, type SpawnRequest } from './processes.js';

const serviceNumbers: Record<Service, number> = { commands: 1, files: 2 };

/** `program` is the container's own, from which commands and file operations take their user and the rest. */
export function openService(
  link: RelayLink,
  relay: string,
  service: Service,
  program: SpawnRequest,
): Promise<Duplex> {
  // It starts at the root, so that absolute paths work though the working directory is gone.
  const own =
    service === 'files' ? { args: [relay, '--files', program.cwd], env: [], cwd: '/' } : { args: [relay] };
  const request = Buffer.concat([Buffer.of(serviceNumbers[service]), encodeRequest({ ...program, ...own })]);
  return link.open(FrameType.serve, request, 'connection').opened;
}
