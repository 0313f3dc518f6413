import { Controller } from '@nestjs/common';
import { present, recordFailure } from '#domain';
import { hasReason } from '#errors';
import { Handles, type Reply } from '#messaging';
import { type DeliverTimerRequest, TimerDeliveryService } from '#protocol';
import { exchange, noAnswerWithin } from './exchange.js';
import { SingleRequests } from './single-requests.js';

const { deliverTimer } = TimerDeliveryService.method;

/** Nobody reads the answer's body, so beyond this the status stands. */
const longestBodyBytes = 1024 * 1024;

@Controller()
export class TimerDeliveryController {
  constructor(private readonly requests: SingleRequests) {}

  @Handles(deliverTimer)
  async deliver({ actor, request, limitMs }: DeliverTimerRequest): Promise<Reply<typeof deliverTimer>> {
    const { port, body, ...head } = present(request);
    try {
      const { stream } = await this.requests.connect(present(actor), port);
      const asked = { ...head, body: Buffer.from(body) };
      const { status, cut } = await exchange(stream, asked, { limitMs, longestBodyBytes, keepsBody: false });
      if (cut === 'time') throw noAnswerWithin(limitMs);
      return { httpStatus: status };
    } catch (error) {
      if (!hasReason(error, 'PORT_CLOSED', 'ACTOR_SILENT', 'BROKEN_ANSWER')) throw error;
      return { failure: recordFailure(error) };
    }
  }
}
