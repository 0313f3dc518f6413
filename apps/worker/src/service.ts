import { Module } from '@nestjs/common';
import { ImageCache } from '#images';
import { MessagingModule, NatsTransport, workerAddress } from '#messaging';
import type { ObjectStore } from '#object-store';
import { type ServiceDefinition, SnapshotStores, storeProvider, theStore } from '#service-host';
import { AgentController } from './agent.controller.js';
import { Agent } from './agent.js';
import { claimDirectory } from './claim-directory.js';
import { Sleepers } from './connections/sleepers.js';
import { Egress } from './egress/egress.js';
import { IdentityClient } from './egress/identity-client.js';
import { PeerCalls } from './egress/peers/peer-calls.js';
import { RefusalReports } from './egress/refusal-reports.js';
import { TrustStore } from './egress/trust-store.js';
import { Evacuation } from './evacuation.js';
import { Fence } from './fence.js';
import { Adoption } from './handover/adoption.js';
import { Handover } from './handover/handover.js';
import { Images } from './images/images.js';
import { Capturer } from './instances/capturer.js';
import { Instances } from './instances/instances.js';
import { Tunnels } from './instances/tunnels.js';
import { LeaseController } from './lease.controller.js';
import { Lease } from './lease.js';
import { LocalEndpoint } from './local-endpoint/local-endpoint.js';
import { SleepWishes } from './local-endpoint/sleep-wishes.js';
import { openDriver } from './open-driver.js';
import { Outputs } from './output/outputs.js';
import { SandboxBuilder, theDriver } from './starting/sandbox-builder.js';
import { Starter } from './starting/starter.js';
import { Captures } from './storage/captures.js';
import { DiskSpace } from './storage/disk-space.js';
import { Housekeeping } from './storage/housekeeping.js';
import { Runtimes } from './storage/runtimes.js';
import { SnapshotCache } from './storage/snapshot-cache.js';
import { SnapshotKeys } from './storage/snapshot-keys.js';
import { Uploader } from './storage/uploader.js';
import { MeteringController } from './usage/metering.controller.js';
import { VolumesController, volumeProviders } from './volumes/index.js';
import { AwakeWatch } from './watches/awake-watch.js';
import { CheckpointWatch } from './watches/checkpoint-watch.js';
import { DiskWatch } from './watches/disk-watch.js';
import { IdleWatch } from './watches/idle-watch.js';
import { workerCertificate } from './worker-certificate.js';
import { WorkerConfig } from './worker-config.js';

@Module({
  imports: [MessagingModule.register(() => workerAddress(new WorkerConfig().name))],
  controllers: [AgentController, LeaseController, MeteringController, VolumesController],
  providers: [
    Adoption,
    Agent,
    AwakeWatch,
    Capturer,
    Captures,
    CheckpointWatch,
    DiskSpace,
    DiskWatch,
    Egress,
    Evacuation,
    Fence,
    Handover,
    Housekeeping,
    IdentityClient,
    IdleWatch,
    Images,
    Instances,
    Lease,
    LocalEndpoint,
    Outputs,
    PeerCalls,
    RefusalReports,
    Runtimes,
    SandboxBuilder,
    SleepWishes,
    Sleepers,
    SnapshotCache,
    SnapshotKeys,
    SnapshotStores,
    Starter,
    TrustStore,
    Tunnels,
    Uploader,
    ...volumeProviders,
    { provide: WorkerConfig, useFactory: () => claimDirectory(new WorkerConfig()) },
    storeProvider,
    workerCertificate,
    { provide: theDriver, inject: [WorkerConfig], useFactory: openDriver },
    {
      provide: ImageCache,
      inject: [theStore, WorkerConfig, DiskSpace],
      useFactory: (store: ObjectStore, config: WorkerConfig, disk: DiskSpace) =>
        new ImageCache({ store, directory: config.path('images'), reserve: disk.meter() }),
    },
  ],
})
class WorkerModule {}

export const service: ServiceDefinition = {
  name: 'worker',
  module: WorkerModule,
  transport: NatsTransport,
  afterStart: (app) => app.get(Agent).join(),
  beforeStop: (app) =>
    app
      .get(Agent)
      .leave()
      .finally(() => app.get(MeteringController).close()),
};
