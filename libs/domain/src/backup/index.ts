export * from './backup-kind.js';
export * as backups from './deciders.js';
export * from './stored-needs.js';
