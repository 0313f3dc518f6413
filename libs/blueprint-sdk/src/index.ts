export { z } from 'zod';
export * from './blueprint.js';
export type { Desired, RoleOptions, StackOptions, TimerOptions, VolumeOptions } from './desired.js';
export type {
  Declared,
  Detail,
  Handle,
  InnerResource,
  MountOptions,
  ObservedSecret,
  Role,
  Secret,
} from './handles.js';
export type { HookContext, Member, RunOptions, RunResult, StackName } from './hooks.js';
export type { MemberInfo } from './members.js';
export type { Observed, ObservedState } from './observed.js';
export type { StepContext } from './rendering.js';
export * from './resource-type.js';
export type { Fields, Schema } from './schemas.js';
export { type SecretText, secretKey, secretText, type Text } from './secret-text.js';
export * from './serve.js';
