import { isMessage, type Message } from '@bufbuild/protobuf';
import type { ReflectMessage } from '@bufbuild/protobuf/reflect';
import {
  ActorSettingsSchema,
  ActorTemplateSchema,
  ContainerSchema,
  EgressPolicySchema,
  EgressSettingsSchema,
  InvokeActorRequestSchema,
  LimitsSchema,
  PolicyRuleSchema,
  StackSchema,
  StartOperationRequestSchema,
  SystemInfoVolumeSourceSchema,
  TemplateSettingsSchema,
  TimerSchema,
} from '#protocol';
import { conflictingRules } from './egress-rules.js';
import { badHeaders } from './header-rules.js';
import { pointlessRule } from './policy-rules.js';
import { badStack } from './stack-rules.js';
import { clashingFiles, limitOutOfRange, nestedMounts, undeclaredVolumes } from './template-rules.js';
import { badTimer } from './timer-rules.js';
import { badMounts, badValues, isValueSet } from './value-rules.js';
import { joinPath, type Violation } from './violations.js';
import { messagesIn } from './walk.js';

function* check(message: Message): Generator<Violation> {
  if (isMessage(message, ActorTemplateSchema)) yield* undeclaredVolumes(message);
  if (isMessage(message, ContainerSchema)) yield* nestedMounts(message);
  if (isMessage(message, SystemInfoVolumeSourceSchema)) yield* clashingFiles(message);
  if (isMessage(message, PolicyRuleSchema)) yield* pointlessRule(message);
  if (isMessage(message, TimerSchema)) yield* badTimer(message);
  if (isMessage(message, InvokeActorRequestSchema)) yield* badHeaders(message.headers, 'headers');
  if (isMessage(message, StackSchema)) yield* badStack(message);
  if (isMessage(message, StartOperationRequestSchema) && message.spec?.action.case === 'deleteStack')
    yield { path: 'spec.delete_stack', cause: 'is started by DeleteStack. Call that' };
  if (isValueSet(message)) yield* badValues(message);
  if (isMessage(message, TemplateSettingsSchema) || isMessage(message, ActorSettingsSchema))
    yield* badMounts(message);
  if (isMessage(message, LimitsSchema)) yield* limitOutOfRange(message);
  if (isMessage(message, EgressPolicySchema) || isMessage(message, EgressSettingsSchema))
    yield* conflictingRules(message);
}

/** Checks the rules that cannot be declared, or not with the path of the entry at fault. */
export function* codedViolations(request: ReflectMessage): Generator<Violation> {
  for (const [parent, { message }] of messagesIn(request)) {
    for (const { path, cause } of check(message)) yield { path: joinPath(parent, path), cause };
  }
}
