import { Controller } from '@nestjs/common';
import { Background, Handles, type Reply } from '#messaging';
import { type CheckRequest, CheckService } from '#protocol';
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
    private readonly background: Background,
    projections: ProjectionsComparison,
    scheduler: SchedulerComparison,
    workers: WorkersComparison,
    store: StoreComparison,
  ) {
    this.comparisons = [projections, scheduler, workers, store];
  }

  @Handles(check)
  async check({ deep, settleSeconds }: CheckRequest): Promise<Reply<typeof check>> {
    const terms = {
      deep,
      settleMs: (settleSeconds || defaultSettleSeconds) * 1000,
      signal: this.background.signal,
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
