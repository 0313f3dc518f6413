import { timestampDate } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { atespaceKind, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { AuditIndex } from '#projections';
import { AuditOutcome, type PurgeAtespaceRequest, PurgeService } from '#protocol';

const { purgeAtespace } = PurgeService.method;

/** Adds to the report of a purge what only the audit record knows. */
@Controller()
export class PurgeController {
  constructor(
    private readonly bus: Bus,
    private readonly resources: Resources,
    private readonly index: AuditIndex,
  ) {}

  @Handles(purgeAtespace)
  async purge(request: PurgeAtespaceRequest): Promise<Reply<typeof purgeAtespace>> {
    const { name, createTime } = present(
      (await this.resources.get(atespaceKind, refOf(request.atespace))).metadata,
    );
    // Counted first, so that a failure here cannot hide a purge that has happened.
    const entries = await this.index.count({ atespace: name });
    const made = { action: 'create', resource: 'backup', since: timestampDate(present(createTime)) };
    const backups =
      (await this.index.count(made)) - (await this.index.count({ ...made, outcome: AuditOutcome.ERROR }));
    const report = await this.bus.call(purgeAtespace, request);
    const kept = [
      { what: 'audit-entries', count: BigInt(entries), note: 'The audit record is append-only.' },
      {
        what: 'backups',
        count: BigInt(backups),
        note: 'Made since it was created. Delete them where they lie.',
      },
    ];
    return { removed: report.removed, kept: [...kept, ...report.kept], delays: report.delays };
  }
}
