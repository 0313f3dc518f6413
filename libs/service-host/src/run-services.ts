import type { INestMicroservice, Type } from '@nestjs/common';
import type { CustomTransportStrategy } from '@nestjs/microservices';
import { endsWithin } from '#concurrency';
import { messageOf } from '#errors';
import { loggerFor, startTelemetry } from '#telemetry';
import { readVariable } from './environment.js';
import { serveOperations } from './operations-pages.js';
import { patiently } from './patience.js';
import { attemptStart } from './start-attempt.js';
import { thisProcess } from './this-process.js';
import { tuneRuntime } from './tune-runtime.js';

export type ServiceDefinition = {
  name: string;
  module: Type;
  /** The provider that brings calls to the module's controllers. */
  transport: Type<CustomTransportStrategy>;
  /** Runs before the module is built. Like the whole start, it is repeated while it fails with UNAVAILABLE. */
  beforeStart?(): Promise<void>;
  /** Runs once calls are being served, and is repeated likewise. The service is ready when this ends. */
  afterStart?(app: INestMicroservice): Promise<void>;
  /** Runs at shutdown, while calls are still being served. It must bound its own time. */
  beforeStop?(app: INestMicroservice): Promise<void>;
};

/** A function, so that telemetry can hook libraries before the service loads them. */
export type ServiceLoader = () => Promise<{ service: ServiceDefinition }>;

type RunningService = { service: ServiceDefinition; app: INestMicroservice };

const facingClients = ['api-gateway', 'router'];
const closeTimeoutMs = 7000;
const telemetryTimeoutMs = 5000;
const log = loggerFor('service-host');

/** Runs services in this process until a signal arrives or the parent that started it goes away. */
export function runServices(loaders: ServiceLoader[], processName = 'torpor'): void {
  process.on('unhandledRejection', exitWithFailure);
  process.on('uncaughtException', exitWithFailure);
  tuneRuntime();
  serve(loaders, processName).then(() => process.exit(0), exitWithFailure);
}

async function serve(loaders: ServiceLoader[], processName: string): Promise<void> {
  const stopRequested = new Promise<void>((resolve) => {
    for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => resolve());
  });
  readVariable('TORPOR_LOG_LEVEL');
  const instance =
    (processName === 'worker' && process.env.TORPOR_WORKER_NAME) || thisProcess.origin.instance;
  thisProcess.origin = { name: processName, instance };
  const operationsPort = await serveOperations();
  const stopTelemetry = await startTelemetry(thisProcess.origin);
  const starting = Promise.all(loaders.map(start));
  const running = await Promise.race([starting, stopRequested]);
  if (!running) return;
  thisProcess.phase = 'serving';
  log.info({ services: running.map(({ service }) => service.name), operationsPort }, 'Ready');
  if (process.connected) process.send?.('ready');

  await stopRequested;
  thisProcess.phase = 'stopping';
  await Promise.all(running.map(({ service, app }) => service.beforeStop?.(app)));
  await close(running);
  await endsWithin(Promise.resolve(stopTelemetry()).catch(warnOfUncleanStop), telemetryTimeoutMs);
}

async function start(load: ServiceLoader): Promise<RunningService> {
  const { service } = await load();
  thisProcess.services.set(service.name, []);
  await patiently(service.name, async () => service.beforeStart?.());
  const app = await patiently(service.name, () => attemptStart(service));
  await patiently(service.name, async () => service.afterStart?.(app));
  return { service, app };
}

/** The services that face clients go first, since their calls need the others. */
async function close(running: RunningService[]): Promise<void> {
  for (const isFirst of [true, false]) {
    const group = running.filter(({ service }) => facingClients.includes(service.name) === isFirst);
    const closing = Promise.all(group.map(({ app }) => app.close()));
    await endsWithin(closing.catch(warnOfUncleanStop), closeTimeoutMs);
  }
}

const warnOfUncleanStop = (err: unknown): void =>
  log.warn({ err }, `Shutdown was not clean: ${messageOf(err)}`);

function exitWithFailure(err: unknown): never {
  log.fatal({ err }, messageOf(err));
  process.exit(1);
}
