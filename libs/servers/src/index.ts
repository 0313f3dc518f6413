export { type Command, ManagedProcess, type Startable } from './managed-process.js';
export { type PortReservation, reserveFreePort, reservePort } from './ports.js';
export { keptSecret, writePrivateFile } from './private-files.js';
export {
  checkExistingServer,
  type PrivateServer,
  privateServer,
  type ServerName,
  serverNames,
  serverPrograms,
} from './servers.js';
