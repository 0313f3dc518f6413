import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { portVariable, readEnvironment } from '#service-host';
import { tunnelKey } from '#tunnel';
import { type RetryPolicy, retryPolicy } from './waking/retry-policy.js';

@Injectable()
export class RouterConfig {
  private readonly environment = readEnvironment({
    TORPOR_INGRESS_PORT: portVariable.default(7402),
    TORPOR_INGRESS_AUTH: z.enum(['token', 'none']).default('token'),
    TORPOR_INGRESS_DOMAIN: z.string().toLowerCase().default('localhost'),
    TORPOR_WAKE_TIMEOUT_SECONDS: z.coerce.number().positive().max(600).default(10),
    TORPOR_INGRESS_SILENCE_SECONDS: z.coerce.number().positive().max(86_400).default(300),
    TORPOR_WAKE_QUEUE_LIMIT: z.coerce.number().int().positive().default(2048),
    TORPOR_PARKING_LIMIT: z.coerce.number().int().min(0).default(1024),
    TORPOR_CONCURRENT_WAKES: z.coerce.number().int().positive().default(64),
  });

  readonly port: number = this.environment.TORPOR_INGRESS_PORT;
  readonly needsToken: boolean = this.environment.TORPOR_INGRESS_AUTH === 'token';
  readonly domain: string = this.environment.TORPOR_INGRESS_DOMAIN;
  /** How long a request waits for its actor, in all. */
  readonly wakeTimeoutMs: number = this.environment.TORPOR_WAKE_TIMEOUT_SECONDS * 1000;
  readonly silenceLimitMs: number = this.environment.TORPOR_INGRESS_SILENCE_SECONDS * 1000;
  readonly wakeQueueLimit: number = this.environment.TORPOR_WAKE_QUEUE_LIMIT;
  readonly parkingLimit: number = this.environment.TORPOR_PARKING_LIMIT;
  readonly retry: RetryPolicy = retryPolicy(this.parkingLimit);
  readonly concurrentWakes: number = this.environment.TORPOR_CONCURRENT_WAKES;
  readonly tunnelKey: string = tunnelKey();
}
