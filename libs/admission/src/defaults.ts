import { create, isMessage, type Message } from '@bufbuild/protobuf';
import type { ReflectMessage } from '@bufbuild/protobuf/reflect';
import { fillStackDefaults } from '#domain';
import {
  AttachmentSchema,
  ContainerWakeupProbeSchema,
  HTTPGetActionSchema,
  HTTPRuleSchema,
  HTTPSRuleSchema,
  OnResumeConfigSchema,
  PolicyRuleSchema,
  PortsSchema,
  ResumeSource,
  SnapshotConfigSchema,
  SnapshotContentScope,
  StackSchema,
} from '#protocol';
import { messagesIn } from './walk.js';

function fill(message: Message): void {
  if (isMessage(message, SnapshotConfigSchema)) {
    message.onPause ||= SnapshotContentScope.FULL;
    message.onCommit ||= SnapshotContentScope.FULL;
    message.onResume ??= create(OnResumeConfigSchema);
    message.onResume.fromData ||= ResumeSource.COLD_BOOT;
  }
  if (isMessage(message, ContainerWakeupProbeSchema)) message.timeoutSeconds ||= 30;
  if (
    (isMessage(message, PolicyRuleSchema) || isMessage(message, AttachmentSchema)) &&
    message.atespace === '*'
  )
    message.atespace = '';
  if (isMessage(message, StackSchema)) fillStackDefaults(message);
  if (isMessage(message, HTTPGetActionSchema)) message.path ||= '/';
  if (isMessage(message, HTTPRuleSchema)) message.ports ??= create(PortsSchema, { numbers: [80] });
  if (isMessage(message, HTTPSRuleSchema)) message.ports ??= create(PortsSchema, { numbers: [443] });
}

export function fillDefaults(request: ReflectMessage): void {
  for (const [, { message }] of messagesIn(request)) fill(message);
}
