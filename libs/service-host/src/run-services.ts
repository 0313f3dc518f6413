import type { INestMicroservice, LoggerService, Type } from '@nestjs/common';
import type { AsyncMicroserviceOptions, CustomTransportStrategy } from '@nestjs/microservices';
import { endsWithin } from '#concurrency';
import { messageOf } from '#errors';
import { loggerFor, startTelemetry } from '#telemetry';
import { dependenciesOf } from './dependencies.js';
import { serveOperations } from './operations-pages.js';
import { thisProcess } from './this-process.js';

export type ServiceDefinition = {
  name: string;
  module: Type;
  /** The provider that brings calls to the module's controllers. */
  transport: Type<CustomTransportStrategy>;
  /** Runs once calls are being served. The service is ready when this ends. */
  afterStart?(app: INestMicroservice): Promise<void>;
  /** Runs at shutdown, while calls are still being served. It must bound its own time. */
  beforeStop?(app: INestMicroservice): Promise<void>;
};

/** A function, so that telemetry can hook libraries before the service loads them. */
export type ServiceLoader = () => Promise<{ service: ServiceDefinition }>;

type RunningService = { service: ServiceDefinition; app: INestMicroservice };

const closeTimeoutMs = 10_000;
const log = loggerFor('service-host');

const nestLogger: LoggerService = {
  log: () => {},
  warn: (message: unknown) => log.warn(messageOf(message)),
  // A failed start is reported once, by `runServices`.
  error: (message: unknown) => log.debug(messageOf(message)),
};

/** Runs services in this process until a signal arrives or the parent that started it goes away. */
export function runServices(loaders: ServiceLoader[], processName = 'torpor'): void {
  process.on('unhandledRejection', exitWithFailure);
  process.on('uncaughtException', exitWithFailure);
  serve(loaders, processName).then(() => process.exit(0), exitWithFailure);
}

async function serve(loaders: ServiceLoader[], processName: string): Promise<void> {
  const stopRequested = new Promise<void>((resolve) => {
    for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => resolve());
  });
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
  const closing = Promise.all(running.map(({ app }) => app.close())).then(stopTelemetry);
  await endsWithin(
    closing.catch((err: unknown) => log.warn({ err }, `Shutdown was not clean: ${messageOf(err)}`)),
    closeTimeoutMs,
  );
}

async function start(load: ServiceLoader): Promise<RunningService> {
  const { NestFactory } = await import('@nestjs/core');
  const { service } = await load();
  const app = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(service.module, {
    logger: nestLogger,
    abortOnError: false,
    inject: [service.transport],
    useFactory: (strategy: CustomTransportStrategy) => ({ strategy }),
  });
  thisProcess.services.set(service.name, await dependenciesOf(app));
  await app.listen();
  await service.afterStart?.(app);
  return { service, app };
}

function exitWithFailure(err: unknown): never {
  log.fatal({ err }, messageOf(err));
  process.exit(1);
}
