import { Controller } from '@nestjs/common';
import { Bus } from '#messaging';
import { Control, SigningKeyService, WorkerService } from '#protocol';
import { Forwards } from '../controllers/forwards.js';

@Controller()
@Forwards(
  Control.method.mintActorJWT,
  Control.method.mintActorCertificate,
  ...Object.values(SigningKeyService.method),
  ...Object.values(WorkerService.method),
)
export class IdentityController {
  constructor(readonly bus: Bus) {}
}
