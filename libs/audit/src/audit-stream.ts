import { DiscardPolicy, StorageType, type StreamConfig } from 'nats';
import { ReplicatedStream } from '#event-store';
import type { Nats } from '#messaging';

export const auditStreamName = 'TORPOR_AUDIT';
export const auditSubject = 'torpor.audit.entry';

/** Without its bounds, which are the gateway's to set. NATS lets nobody undo the two denials. */
const settings = (replicas: number): Partial<StreamConfig> => ({
  name: auditStreamName,
  subjects: [auditSubject],
  storage: StorageType.File,
  num_replicas: replicas,
  discard: DiscardPolicy.Old,
  deny_delete: true,
  deny_purge: true,
});

/** Makes the stream if it is not there yet. */
export const openAuditStream = (nats: Nats): Promise<ReplicatedStream> =>
  ReplicatedStream.open(nats, auditStreamName, async () => settings(nats.replicas));
