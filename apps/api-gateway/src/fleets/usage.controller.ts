import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { wildcard } from '#access';
import { hourOf, periodOf } from '#domain';
import { Bus, Handles, type Reply } from '#messaging';
import { Accounts, Usage } from '#projections';
import { type ListUsageRequest, MeteringService, UsageService } from '#protocol';
import { currentAccess } from '../access/current-call.js';
import { paged } from '../paging.js';

const { listUsage } = UsageService.method;

@Controller()
export class UsageController {
  constructor(
    private readonly accounts: Accounts,
    private readonly usage: Usage,
    private readonly bus: Bus,
  ) {}

  @Handles(listUsage)
  async list(request: ListUsageRequest): Promise<Reply<typeof listUsage>> {
    const { atespace, pageToken } = request;
    const [since, until] = [request.since, request.until].map((time) => time && timestampMs(time));
    const now = Date.now();
    const period = periodOf({ since, until }, now);
    const mayGrow = !pageToken && period.until >= hourOf(now);
    const collected = mayGrow
      ? await this.bus.call(MeteringService.method.collectMeters, { atespace })
      : undefined;
    const { items, nextPageToken } = await paged(
      request,
      ({ within = wildcard, after, limit }) =>
        this.accounts.page(period, {
          within: atespace ? [atespace] : within,
          after: after && { name: after.atespace, uid: after.name },
          limit,
        }),
      (account) => ({ ...account, metadata: { atespace: account.name, name: account.uid } }),
    );
    // A tenant is not shown whoever had the name before.
    const seesAll = await currentAccess().may({ verb: 'list', resource: 'usage' });
    const shown = items.filter(
      ({ deleted, awakeMs, cpuMs, storedByteHours }) =>
        !deleted || (seesAll && awakeMs + cpuMs + storedByteHours > 0),
    );
    const storedNow =
      period.until === now && (await this.usage.storedBytesOfEach(shown.map(({ name }) => name)));
    const usage = shown.map(({ name, uid, deleted, awakeMs, cpuMs, storedBytes, storedByteHours }) => ({
      atespace: name,
      atespaceUid: uid,
      deleted,
      awakeSeconds: awakeMs / 1000,
      cpuSeconds: cpuMs / 1000,
      storedBytes: storedNow ? (!deleted && storedNow.get(name)) || 0n : BigInt(storedBytes),
      storedByteHours,
    }));
    return {
      usage,
      nextPageToken,
      silentWorkers: collected?.silentWorkers,
      since: timestampFromMs(period.since),
      until: timestampFromMs(period.until),
    };
  }
}
