import { timestampDate } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { wildcard } from '#access';
import { atespaceKind, globalRef, present } from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { AuditIndex, type AuditPlace, type Tenure } from '#projections';
import { AuditService, type ListAuditEntriesRequest } from '#protocol';
import { currentAccess } from '../access/current-call.js';
import { invalidPageToken } from '../paging.js';

const { listAuditEntries } = AuditService.method;
const usualPage = 100;
const largestPage = 500;

@Controller()
export class AuditController {
  constructor(
    private readonly index: AuditIndex,
    private readonly resources: Resources,
  ) {}

  @Handles(listAuditEntries)
  async list(request: ListAuditEntriesRequest): Promise<Reply<typeof listAuditEntries>> {
    const { sinceTime, untilTime, pageToken, pageSize } = request;
    const { entries, next } = await this.index.page({
      ...request,
      since: sinceTime && timestampDate(sinceTime),
      until: untilTime && timestampDate(untilTime),
      before: pageToken ? readToken(pageToken) : undefined,
      within: await this.tenuresOfCaller(),
      limit: Math.min(pageSize || usualPage, largestPage),
    });
    return {
      entries,
      nextPageToken: next && Buffer.from(`${next.timeMs}/${next.sequence}`).toString('base64url'),
    };
  }

  /** Entries outlive their atespace, and whoever gets its name next must not see them. Undefined means all. */
  private async tenuresOfCaller(): Promise<Tenure[] | undefined> {
    const scope = await currentAccess().scopeOf('audit', 'list');
    if (scope === wildcard) return undefined;
    const atespaces = await Promise.all(
      scope.map((name) => this.resources.find(atespaceKind, globalRef(name))),
    );
    return atespaces
      .flatMap((atespace) => atespace?.metadata ?? [])
      .map(({ name, createTime }) => ({ atespace: name, since: timestampDate(present(createTime)) }));
  }
}

function readToken(token: string): AuditPlace {
  const [, timeMs, sequence] =
    /^(\d{1,14})\/(\d{1,15})$/.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (sequence) return { timeMs: Number(timeMs), sequence: Number(sequence) };
  throw invalidPageToken();
}
