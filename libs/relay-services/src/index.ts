export { type CommandEvent, CommandSession } from './command-session.js';
export { signalNumber } from './commands.js';
export type { Door } from './door.js';
export { Files } from './files.js';
export { listCommands } from './list-commands.js';
export { copyParts, type FilePart, singleFileParts } from './uploads.js';
