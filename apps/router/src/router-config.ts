import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { portVariable, readEnvironment } from '#service-host';
import { tunnelKey } from '#tunnel';

@Injectable()
export class RouterConfig {
  private readonly environment = readEnvironment({
    TORPOR_INGRESS_PORT: portVariable.default(7402),
    TORPOR_INGRESS_AUTH: z.enum(['token', 'none']).default('token'),
    TORPOR_INGRESS_DOMAIN: z.string().toLowerCase().default('localhost'),
    TORPOR_WAKE_TIMEOUT_SECONDS: z.coerce.number().positive().max(600).default(30),
  });

  readonly port: number = this.environment.TORPOR_INGRESS_PORT;
  readonly needsToken: boolean = this.environment.TORPOR_INGRESS_AUTH === 'token';
  readonly domain: string = this.environment.TORPOR_INGRESS_DOMAIN;
  /** How long a request waits for its actor, in all. */
  readonly wakeTimeoutMs: number = this.environment.TORPOR_WAKE_TIMEOUT_SECONDS * 1000;
  readonly tunnelKey: string = tunnelKey();
}
