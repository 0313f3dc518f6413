export { type Command, ManagedProcess, type Startable } from './managed-process.js';
export { findMinio, type Minio, minio } from './minio.js';
export { untilClusterHasFormed } from './nats-cluster.js';
export * from './nats-users.js';
export { type PortReservation, reserveFreePort, reservePort } from './ports.js';
export { keptSecret, newSecret, readIfPresent, writeCertificate, writePrivateFile } from './private-files.js';
export type { ServerTls } from './server-kind.js';
export {
  checkExistingServer,
  type PrivateServer,
  privateServer,
  type ServerName,
  serverNames,
  serverPrograms,
} from './servers.js';
