import type {
  INestMicroservice,
  LoggerService,
  OnApplicationShutdown,
  OnModuleDestroy,
} from '@nestjs/common';
import type { AsyncMicroserviceOptions, CustomTransportStrategy } from '@nestjs/microservices';
import { endsWithin } from '#concurrency';
import { messageOf } from '#errors';
import { loggerFor } from '#telemetry';
import { dependenciesOf } from './dependencies.js';
import type { ServiceDefinition } from './run-services.js';
import { thisProcess } from './this-process.js';

type Provider = Partial<OnModuleDestroy & OnApplicationShutdown> | null | undefined;

const hookLimitMs = 5000;
const log = loggerFor('service-host');

const nestLogger: LoggerService = {
  log: () => {},
  warn: (message: unknown) => log.warn(messageOf(message)),
  // A failed start is reported once, by `runServices`.
  error: (message: unknown) => log.debug(messageOf(message)),
};

async function dismantle(providers: Provider[]): Promise<void> {
  for (const hook of ['onModuleDestroy', 'onApplicationShutdown'] as const) {
    await endsWithin(
      Promise.allSettled(providers.map(async (provider) => provider?.[hook]?.())),
      hookLimitMs,
    );
  }
}

/** Starts a service, or leaves nothing of it. Nest itself closes none of the providers of an app that fails to start. */
export async function attemptStart(service: ServiceDefinition): Promise<INestMicroservice> {
  const { NestFactory } = await import('@nestjs/core');
  const made = new Set<Provider>();
  let hasFailed = false;
  function note(provider: unknown): unknown {
    if (hasFailed) void dismantle([provider as Provider]);
    else made.add(provider as Provider);
    return provider;
  }
  try {
    const app = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(service.module, {
      logger: nestLogger,
      abortOnError: false,
      instrument: { instanceDecorator: note },
      inject: [service.transport],
      useFactory: (strategy: CustomTransportStrategy) => ({ strategy }),
    });
    thisProcess.services.set(service.name, await dependenciesOf(app));
    await app.listen();
    return app;
  } catch (error) {
    hasFailed = true;
    thisProcess.services.set(service.name, []);
    await dismantle([...made]);
    throw error;
  }
}
