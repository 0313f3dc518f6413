import { Injectable } from '@nestjs/common';
import { readVariables } from '#service-host';
import { type RetryPolicy, retryPolicy, type WakingConfig } from '#waking';

@Injectable()
export class RouterConfig implements WakingConfig {
  private readonly environment = readVariables(
    'TORPOR_INGRESS_PORT',
    'TORPOR_INGRESS_AUTH',
    'TORPOR_INGRESS_RATE_LIMIT',
    'TORPOR_INGRESS_DOMAIN',
    'TORPOR_INGRESS_REUSE',
    'TORPOR_WAKE_TIMEOUT_SECONDS',
    'TORPOR_INGRESS_SILENCE_SECONDS',
    'TORPOR_KEPT_WEBSOCKETS',
    'TORPOR_KEPT_SILENCE_SECONDS',
    'TORPOR_WAKE_QUEUE_LIMIT',
    'TORPOR_PARKING_LIMIT',
    'TORPOR_CONCURRENT_WAKES',
  );

  readonly port: number = this.environment.TORPOR_INGRESS_PORT;
  readonly needsToken: boolean = this.environment.TORPOR_INGRESS_AUTH === 'token';
  readonly rateLimit: number = this.environment.TORPOR_INGRESS_RATE_LIMIT;
  readonly domain: string = this.environment.TORPOR_INGRESS_DOMAIN;
  readonly reusesConnections: boolean = this.environment.TORPOR_INGRESS_REUSE === 'busy';
  readonly wakeTimeoutMs: number = this.environment.TORPOR_WAKE_TIMEOUT_SECONDS * 1000;
  readonly silenceLimitMs: number = this.environment.TORPOR_INGRESS_SILENCE_SECONDS * 1000;
  readonly keptWebSockets: number = this.environment.TORPOR_KEPT_WEBSOCKETS;
  readonly keptSilenceMs: number = this.environment.TORPOR_KEPT_SILENCE_SECONDS * 1000;
  readonly wakeQueueLimit: number = this.environment.TORPOR_WAKE_QUEUE_LIMIT;
  readonly parkingLimit: number = this.environment.TORPOR_PARKING_LIMIT;
  readonly retry: RetryPolicy = retryPolicy(this.parkingLimit);
  readonly concurrentWakes: number = this.environment.TORPOR_CONCURRENT_WAKES;
}
