export { diagnose, type Finding } from './diagnose.js';
export { packageRoot, userCache } from './locations.js';
export { type Program, requireVersion, type ServerProgramName } from './programs.js';
export { run } from './run.js';
export { linuxOnly } from './system.js';
export {
  ensureToolchain,
  requireLinux,
  type Toolchain,
  type ToolchainOptions,
  type ToolName,
} from './toolchain.js';
