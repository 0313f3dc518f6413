import { type Client, createClient } from '@connectrpc/connect';
import {
  AccessService,
  ActorLogService,
  AuditService,
  BlueprintService,
  CheckService,
  ConfigMapService,
  Control,
  ExecService,
  FileService,
  FleetService,
  ImageService,
  InvokeService,
  LogService,
  OperationService,
  OperatorService,
  PurgeService,
  QuotaService,
  RegistryService,
  SecretService,
  SettingsService,
  SigningKeyService,
  StackService,
  StatusService,
  StorageClassService,
  StorageService,
  TimelineService,
  TimerService,
  UsageService,
  VolumeService,
  WatchService,
  WebhookService,
} from '#protocol/public';
import { resolveTarget, type TargetOptions } from './target.js';
import { type CallDefaults, openTransport } from './transport.js';

export type ConnectOptions = TargetOptions & CallDefaults;

/** Every call that fails rejects with a TorporError. */
export type TorporClient = {
  control: Client<typeof Control>;
  exec: Client<typeof ExecService>;
  files: Client<typeof FileService>;
  invoke: Client<typeof InvokeService>;
  access: Client<typeof AccessService>;
  usage: Client<typeof UsageService>;
  operations: Client<typeof OperationService>;
  fleets: Client<typeof FleetService>;
  settings: Client<typeof SettingsService>;
  timers: Client<typeof TimerService>;
  actorLogs: Client<typeof ActorLogService>;
  secrets: Client<typeof SecretService>;
  configMaps: Client<typeof ConfigMapService>;
  registries: Client<typeof RegistryService>;
  images: Client<typeof ImageService>;
  signingKeys: Client<typeof SigningKeyService>;
  status: Client<typeof StatusService>;
  stacks: Client<typeof StackService>;
  storage: Client<typeof StorageService>;
  storageClasses: Client<typeof StorageClassService>;
  volumes: Client<typeof VolumeService>;
  log: Client<typeof LogService>;
  watch: Client<typeof WatchService>;
  blueprints: Client<typeof BlueprintService>;
  webhooks: Client<typeof WebhookService>;
  audit: Client<typeof AuditService>;
  purge: Client<typeof PurgeService>;
  check: Client<typeof CheckService>;
  operator: Client<typeof OperatorService>;
  timeline: Client<typeof TimelineService>;
  quotas: Client<typeof QuotaService>;
  /** Ends the connection, and any call under way. */
  close(): void;
};

/** Finds the server and its token. The connection itself is made at the first call. */
export function connect(options: ConnectOptions = {}): TorporClient {
  const { transport, close } = openTransport(resolveTarget(options), options);
  return {
    control: createClient(Control, transport),
    exec: createClient(ExecService, transport),
    files: createClient(FileService, transport),
    invoke: createClient(InvokeService, transport),
    access: createClient(AccessService, transport),
    usage: createClient(UsageService, transport),
    operations: createClient(OperationService, transport),
    fleets: createClient(FleetService, transport),
    settings: createClient(SettingsService, transport),
    timers: createClient(TimerService, transport),
    actorLogs: createClient(ActorLogService, transport),
    secrets: createClient(SecretService, transport),
    configMaps: createClient(ConfigMapService, transport),
    registries: createClient(RegistryService, transport),
    images: createClient(ImageService, transport),
    signingKeys: createClient(SigningKeyService, transport),
    status: createClient(StatusService, transport),
    stacks: createClient(StackService, transport),
    storage: createClient(StorageService, transport),
    storageClasses: createClient(StorageClassService, transport),
    volumes: createClient(VolumeService, transport),
    log: createClient(LogService, transport),
    watch: createClient(WatchService, transport),
    blueprints: createClient(BlueprintService, transport),
    webhooks: createClient(WebhookService, transport),
    audit: createClient(AuditService, transport),
    purge: createClient(PurgeService, transport),
    check: createClient(CheckService, transport),
    operator: createClient(OperatorService, transport),
    timeline: createClient(TimelineService, transport),
    quotas: createClient(QuotaService, transport),
    close,
  };
}
