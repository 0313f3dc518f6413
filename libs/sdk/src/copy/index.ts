export { copyIn } from './copy-in.js';
export { copyOut } from './copy-out.js';
export type { CopyOptions, CopyResult, RemotePath } from './copying.js';
