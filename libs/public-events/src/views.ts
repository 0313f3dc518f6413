import { create, type DescMessage, type JsonObject, type MessageInitShape, toJson } from '@bufbuild/protobuf';
import * as domain from '#domain';
import { decodeCommit, type LogEntry, parseSubject, unreadable } from '#event-store';
import * as pb from '#protocol';

type View = { schema: DescMessage; of(state: domain.ResourceRecord): JsonObject };

const view = <State extends domain.ResourceRecord, Schema extends DescMessage>(
  kind: domain.Kind<State>,
  schema: Schema,
  of: (state: State) => MessageInitShape<Schema>,
): [string, View] => [
  kind.name,
  { schema, of: (state) => toJson(schema, create(schema, of(state as State))) as JsonObject },
];

/** By kind, what callers see of a resource, as far as its own record tells. */
export const views: ReadonlyMap<string, View> = new Map([
  view(domain.atespaceKind, pb.AtespaceSchema, domain.atespaceView),
  view(domain.templateKind, pb.ActorTemplateSchema, domain.templateView),
  view(domain.actorKind, pb.LabeledActorSchema, domain.labeledView),
  view(domain.tagKind, pb.TagSchema, domain.tagView),
  view(domain.timerKind, pb.TimerSchema, domain.timerView),
  view(domain.volumeKind, pb.PersistentVolumeSchema, domain.volumeView),
  view(domain.volumeSnapshotKind, pb.VolumeSnapshotSchema, domain.volumeSnapshotView),
  view(domain.operationKind, pb.FleetOperationSchema, domain.operationView),
  view(domain.stackKind, pb.StackSchema, domain.stackView),
  view(domain.secretKind, pb.SecretSchema, domain.valueSetView),
  view(domain.configMapKind, pb.ConfigMapSchema, domain.valueSetView),
  view(domain.registryKind, pb.RegistrySchema, domain.registryView),
  view(domain.imageKind, pb.ImageSchema, domain.imageView),
  view(domain.tokenKind, pb.TokenSchema, domain.tokenView),
  view(domain.blueprintKind, pb.BlueprintSchema, domain.blueprintView),
  view(domain.webhookKind, pb.WebhookSchema, domain.webhookView),
  view(domain.workerKind, pb.WorkerSchema, ({ metadata, spec, state, capacity }) => ({
    ...domain.present(spec),
    metadata,
    status: create(pb.WorkerStatusSchema, { state, capacity }),
  })),
]);

/** The resource after a message, if callers can see it. Of a kind without a view, they see the metadata. */
export function resourceAfter(entry: LogEntry): JsonObject | undefined {
  const name = parseSubject(entry.subject).kind;
  const kind = domain.allKinds.find((known) => known.name === name);
  if (!kind) throw unreadable(entry, `its kind ${name} is unknown`);
  const { state } = decodeCommit(kind, entry);
  if (!domain.isVisible(state)) return undefined;
  return (
    views.get(name)?.of(state) ?? {
      metadata: toJson(pb.ResourceMetadataSchema, domain.present(state.metadata)),
    }
  );
}
