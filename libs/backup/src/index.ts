export { Backup } from './backup.js';
export type { Fault, Manifest } from './format.js';
export { type BackupReport, backUp } from './make-backup.js';
export { type RestoreReport, restore } from './restore.js';
export { checkLogIsAbsent, checkStoresAreEmpty } from './restore-target.js';
export type { Progress, Site, Task } from './site.js';
