import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { Handles, type Reply } from '#messaging';
import { type CheckRequest, CheckService } from '#protocol';
import type { ApiCall } from '../transport/api-call.js';
import type { Comparison } from './comparison.js';
import { Examination } from './examination.js';
import { ProjectionsComparison } from './projections-comparison.js';
import { SchedulerComparison } from './scheduler-comparison.js';
import { StoreComparison } from './store-comparison.js';
import { WorkersComparison } from './workers-comparison.js';

const { check } = CheckService.method;
const defaultSettleSeconds = 10;

@Controller()
export class CheckController {
  private readonly comparisons: Comparison[];

  constructor(
    projections: ProjectionsComparison,
    scheduler: SchedulerComparison,
    workers: WorkersComparison,
    store: StoreComparison,
  ) {
    this.comparisons = [projections, scheduler, workers, store];
  }

  @Handles(check)
  async check(
    @Payload() { deep, settleSeconds }: CheckRequest,
    @Ctx() { signal }: ApiCall,
  ): Promise<Reply<typeof check>> {
    const terms = {
      deep,
      settleMs: (settleSeconds || defaultSettleSeconds) * 1000,
      signal,
    };
    const verdicts = await Promise.all(this.comparisons.map((each) => new Examination(each, terms).run()));
    const parts = verdicts.map(({ part }) => part);
    return {
      consistent: parts.every(({ mismatches, failure }) => mismatches === 0 && !failure),
      parts,
      findings: verdicts.flatMap(({ findings }) => findings),
    };
  }
}
