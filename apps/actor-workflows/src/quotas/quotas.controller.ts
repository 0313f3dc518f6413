import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { applyQuota, atespaceKind, identityOf, present, quotaView, refOf, removeQuota } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { Usage } from '#projections';
import * as pb from '#protocol';
import { Quotas } from '#quotas';
import { StorageMeter } from './storage-meter.js';

const method = pb.QuotaService.method;

@Controller()
export class QuotasController {
  constructor(
    private readonly resources: Resources,
    private readonly quotas: Quotas,
    private readonly usage: Usage,
    private readonly meter: StorageMeter,
  ) {}

  @Handles(method.applyQuota)
  async apply({ quota }: pb.ApplyQuotaRequest): Promise<Reply<typeof method.applyQuota>> {
    const ref = refOf(quota?.metadata);
    const { after, events } = await this.resources.change(atespaceKind, ref, (atespace) =>
      applyQuota(atespace, present(quota)),
    );
    await this.meter.measure(ref.name);
    return { quota: await this.viewOf(present(after)), changed: events.length > 0 };
  }

  @Handles(method.getQuota)
  async get({ atespace }: pb.GetQuotaRequest): Promise<Reply<typeof method.getQuota>> {
    return { quota: await this.viewOf(await this.resources.get(atespaceKind, refOf(atespace))) };
  }

  @Handles(method.deleteQuota)
  async delete({ atespace }: pb.DeleteQuotaRequest): Promise<Reply<typeof method.deleteQuota>> {
    const { before } = await this.resources.change(atespaceKind, refOf(atespace), removeQuota);
    await this.meter.measure(refOf(atespace).name);
    return { quota: before.quota };
  }

  private async viewOf(atespace: pb.AtespaceRecord): Promise<pb.Quota> {
    const { name } = identityOf(atespace);
    const [actors, runningActors, storedBytes] = await Promise.all([
      this.usage.actors(name),
      this.usage.runningActors(name),
      this.usage.storedBytes(name),
    ]);
    const used = create(pb.QuotaUseSchema, { actors, runningActors, storedBytes });
    return quotaView(atespace, this.quotas.limitsOf(atespace), used);
  }
}
