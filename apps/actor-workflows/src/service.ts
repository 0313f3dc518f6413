import { Module } from '@nestjs/common';
import { OutputStore } from '#actor-logs';
import { AuditModule } from '#audit';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { CatalogModule } from '#projections';
import { QuotasModule } from '#quotas';
import type { ServiceDefinition } from '#service-host';
import { ActorCreation } from './actor-creation.js';
import { ActorsController } from './actors.controller.js';
import { AtespaceDeletion } from './atespace-deletion.js';
import { AtespacesController } from './atespaces.controller.js';
import { EgressController } from './egress.controller.js';
import { fleetControllers, fleetProviders } from './fleets/index.js';
import { GoldenBuilder } from './golden/golden-builder.js';
import { GoldenBuilds } from './golden/golden-builds.js';
import { GoldenCleanup } from './golden/golden-cleanup.js';
import { GoldenPins } from './golden/golden-pins.js';
import { Agents } from './lifecycle/agents.js';
import { Checkpoints } from './lifecycle/checkpoints.js';
import { Departures } from './lifecycle/departures.js';
import { IdlePolicies } from './lifecycle/idle-policies.js';
import { KeptConnectionsController } from './lifecycle/kept-connections.controller.js';
import { LifecycleController } from './lifecycle/lifecycle.controller.js';
import { Limits } from './lifecycle/limits.js';
import { Obstacles } from './lifecycle/obstacles.js';
import { Outcomes } from './lifecycle/outcomes.js';
import { Reconciler } from './lifecycle/reconciler.js';
import { Resumes } from './lifecycle/resumes.js';
import { Steps } from './lifecycle/steps.js';
import { Uploads } from './lifecycle/uploads.js';
import { Verbs } from './lifecycle/verbs.js';
import { WorkerLosses } from './lifecycle/worker-losses.js';
import { Workflows } from './lifecycle/workflows.js';
import { Descriptions } from './operator/descriptions.js';
import { Evictions } from './operator/evictions.js';
import { OperatorController } from './operator/operator.controller.js';
import { OutputController } from './output.controller.js';
import { Contents } from './purge/contents.js';
import { Grants } from './purge/grants.js';
import { PurgeController } from './purge/purge.controller.js';
import { QuotasController } from './quotas/quotas.controller.js';
import { StorageMeter } from './quotas/storage-meter.js';
import { WakeQuotas } from './quotas/wake-quotas.js';
import { SelfController } from './self.controller.js';
import { GangsController } from './stacks/gangs.controller.js';
import { MemberConfigs } from './stacks/member-configs.js';
import { StackPartsController } from './stacks/parts.controller.js';
import { Replacements } from './stacks/replacements.js';
import { TemplatesController } from './templates.controller.js';
import { Forks } from './timeline/forks.js';
import { History } from './timeline/history.js';
import { Points } from './timeline/points.js';
import { PresentStates } from './timeline/present-states.js';
import { Rewinds } from './timeline/rewinds.js';
import { TimelineController } from './timeline/timeline.controller.js';
import { TimerDefinitions } from './timers/timer-definitions.js';
import { TimerFirings } from './timers/timer-firings.js';
import { TimersController } from './timers/timers.controller.js';
import { MeteringController, usageProviders } from './usage/index.js';
import { volumeControllers, volumeProviders } from './volumes/index.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, AuditModule, CatalogModule, QuotasModule],
  controllers: [
    ActorsController,
    AtespacesController,
    EgressController,
    KeptConnectionsController,
    ...fleetControllers,
    GangsController,
    LifecycleController,
    MeteringController,
    OperatorController,
    OutputController,
    PurgeController,
    QuotasController,
    SelfController,
    StackPartsController,
    TemplatesController,
    TimelineController,
    TimersController,
    ...volumeControllers,
  ],
  providers: [
    ActorCreation,
    Agents,
    AtespaceDeletion,
    Checkpoints,
    Contents,
    Departures,
    Descriptions,
    Evictions,
    Forks,
    ...fleetProviders,
    GoldenBuilder,
    GoldenBuilds,
    GoldenCleanup,
    GoldenPins,
    Grants,
    History,
    IdlePolicies,
    Limits,
    MemberConfigs,
    Obstacles,
    Outcomes,
    Points,
    PresentStates,
    OutputStore,
    Reconciler,
    Replacements,
    Resumes,
    Rewinds,
    Steps,
    ...usageProviders,
    StorageMeter,
    TimerDefinitions,
    TimerFirings,
    Uploads,
    Verbs,
    WakeQuotas,
    WorkerLosses,
    Workflows,
    ...volumeProviders,
  ],
})
class ActorWorkflowsModule {}

export const service: ServiceDefinition = {
  name: 'actor-workflows',
  module: ActorWorkflowsModule,
  transport: NatsTransport,
};
