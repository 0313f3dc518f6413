import { Injectable } from '@nestjs/common';
import { readVariable } from '#service-host';

/** How long the workflows keep at something, and what they let settings ask for. */
@Injectable()
export class Limits {
  /** For a start (besides its probes), for a capture, and for the tries at an upload. */
  readonly stepMs = readVariable('TORPOR_STEP_LIMIT_SECONDS') * 1000;

  /** How long an actor that is due to sleep, and cannot be captured, may keep its slot. */
  readonly captureRetryMs = readVariable('TORPOR_CAPTURE_RETRY_SECONDS') * 1000;

  readonly diskCeilingBytes = readVariable('TORPOR_DISK_CEILING_MIB') * 1024 * 1024;
}
