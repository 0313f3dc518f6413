import type { ActorRecord, WorkerAssignment } from '#protocol';
import { sandboxClassOf } from './actor/placement.js';
import { present } from './kind.js';

// Actors' own names, uids and atespaces are never attributes: there are too many of them.

export type MetricAttributes = Record<string, string>;

export const poolAttributes = (
  pool: Pick<WorkerAssignment, 'workerNamespace' | 'workerPool'> | undefined,
): MetricAttributes =>
  pool ? { 'ate.workerpool.namespace': pool.workerNamespace, 'ate.workerpool.name': pool.workerPool } : {};

export function actorAttributes(actor: ActorRecord): MetricAttributes {
  const template = present(actor.template);
  const { atespace, name } = present(template.metadata);
  return {
    'ate.template.atespace': atespace,
    'ate.template.name': name,
    'ate.sandbox.class': sandboxClassOf(template),
    ...poolAttributes(actor.placement?.assignment),
  };
}
