import pLimit, { type Limit } from 'p-limit';

/** Bounds how much work runs at once, and how much of that one tenant has, so that its slow work holds up no other. */
export class Shares {
  private readonly all: Limit;
  private readonly tenants = new Map<string, { limit: Limit; users: number }>();

  constructor(private readonly limits: { all: number; each: number }) {
    this.all = pLimit(limits.all);
  }

  async run(tenant: string, work: () => Promise<void>): Promise<void> {
    const share = this.tenants.get(tenant) ?? { limit: pLimit(this.limits.each), users: 0 };
    this.tenants.set(tenant, share);
    share.users++;
    try {
      await share.limit(() => this.all(work));
    } finally {
      if (--share.users === 0) this.tenants.delete(tenant);
    }
  }
}
