import { Controller } from '@nestjs/common';
import { Handles } from '#messaging';
import { LeaseHolderService, type SurrenderRequest } from '#protocol';
import { Lease } from './lease.js';

@Controller()
export class LeaseController {
  constructor(private readonly lease: Lease) {}

  @Handles(LeaseHolderService.method.surrender)
  async surrender({ leaseId }: SurrenderRequest): Promise<void> {
    this.lease.surrender(leaseId);
  }
}
