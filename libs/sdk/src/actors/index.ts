export type { ActorCommands, StartOptions } from './actor-commands.js';
export type {
  ActorFiles,
  FileContent,
  FileEntry,
  FileOptions,
  RangeOptions,
  ReadOptions,
} from './actor-files.js';
export type { ActorHandle, ActorInfo, ActorStateName, ForkOptions, LogOptions } from './actor-handle.js';
export type { ActorTimers, TimerOptions } from './actor-timers.js';
export type { Actors, CreateOptions, GetOrCreateOptions, ListOptions } from './actors.js';
export type { CommandEvent, CommandHandle, OutputOptions } from './command-handle.js';
export type { CommandLine, CommandOptions, Exit } from './command-spec.js';
export { CommandError, type ExecOptions, type ExecResult } from './exec.js';
