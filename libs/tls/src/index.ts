export * from './clients.js';
export * from './listeners-tls.js';
export { readPemFile } from './pem-files.js';
