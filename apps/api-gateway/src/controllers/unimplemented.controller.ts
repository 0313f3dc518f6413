import { Controller } from '@nestjs/common';
import { Ctx, MessagePattern } from '@nestjs/microservices';
import { TorporError } from '#errors';
import { type ApiCall, unimplementedPattern } from '../transport/api-call.js';

/** Gets the public methods that no other controller handles, after the same check of the token. */
@Controller()
export class UnimplementedController {
  @MessagePattern(unimplementedPattern)
  refuse(@Ctx() call: ApiCall): never {
    throw new TorporError({
      code: 'UNIMPLEMENTED',
      reason: 'UNIMPLEMENTED',
      message: `This version of Torpor does not implement ${call.method.name}.`,
    });
  }
}
