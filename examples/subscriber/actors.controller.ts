import { Controller } from '@nestjs/common';
import { EventPattern } from '@nestjs/microservices';
import type { TorporEvent } from './torpor-events.js';

/** A handler that throws gets its event again. So may one that succeeded, if the process dies just then. */
@Controller()
export class ActorsController {
  @EventPattern('ActorCreated')
  created({ atespace, name, principal }: TorporEvent): void {
    console.log(`${atespace}/${name} was created by ${principal}`);
  }

  @EventPattern('ActorResumed')
  woke({ atespace, name }: TorporEvent): void {
    console.log(`${atespace}/${name} is awake`);
  }

  @EventPattern('ActorSuspended')
  slept({ atespace, name, data }: TorporEvent<{ snapshot: { bytes?: string } }>): void {
    console.log(`${atespace}/${name} sleeps in ${data.snapshot.bytes ?? 0} bytes`);
  }

  @EventPattern('ActorCrashed')
  crashed({ atespace, name, data }: TorporEvent<{ crash: { reason: string } }>): void {
    console.log(`${atespace}/${name} crashed: ${data.crash.reason}`);
  }
}
