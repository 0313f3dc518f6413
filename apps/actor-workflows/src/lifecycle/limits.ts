import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { readEnvironment } from '#service-host';

const seconds = z.coerce.number().int().min(1).max(86_400);

/** How long the workflows keep at something. */
@Injectable()
export class Limits {
  private readonly environment = readEnvironment({
    TORPOR_STEP_LIMIT_SECONDS: seconds.default(600),
    TORPOR_CAPTURE_RETRY_SECONDS: seconds.default(120),
  });

  /** For a start (besides its probes), for a capture, and for the tries at an upload. */
  readonly stepMs = this.environment.TORPOR_STEP_LIMIT_SECONDS * 1000;

  /** How long an actor that is due to sleep, and cannot be captured, may keep its slot. */
  readonly captureRetryMs = this.environment.TORPOR_CAPTURE_RETRY_SECONDS * 1000;
}
