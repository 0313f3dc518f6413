import { fromJsonString } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { Handles, type Reply } from '#messaging';
import { CacheInspectionService, type ListClaimsRequest, PlacementSchema } from '#protocol';
import { CacheFeed } from './cache-feed.js';
import { WorkerCache } from './worker-cache.js';

const { listClaims, listCachedWorkers } = CacheInspectionService.method;

type Claim = { worker: string; epoch: number; cpu: number; memory: number };

/** Gives the next cursor, then the uid and JSON of each confirmed claim. */
const claimsScript = `
local claims, expiries = unpack(KEYS)
local page = ARGV[1] == '' and redis.call('HSCAN', claims, ARGV[2], 'COUNT', 1000)
  or { '0', { ARGV[1], redis.call('HGET', claims, ARGV[1]) } }
local confirmed = {}
for index = 1, #page[2], 2 do
  local uid, json = page[2][index], page[2][index + 1]
  if json and not redis.call('ZSCORE', expiries, uid) then table.insert(confirmed, { uid, json }) end
end
return { page[1], confirmed }
`;

/** Gives each worker's name, offer, used slots and number of claims. */
const workersScript = `
local workers, used, claims = unpack(KEYS)
local counts = {}
for _, key in ipairs({ workers, used }) do
  for _, name in ipairs(redis.call('HKEYS', key)) do counts[name] = 0 end
end
for _, json in ipairs(redis.call('HVALS', claims)) do
  local name = cjson.decode(json).worker
  counts[name] = (counts[name] or 0) + 1
end
local rows = {}
for name, count in pairs(counts) do
  local usage = redis.call('HGET', used, name)
  table.insert(rows, { name, redis.call('HGET', workers, name) or '', usage and cjson.decode(usage).slots or 0, count })
end
return rows
`;

/** Shows what the worker cache holds, for `torpor check`. It only reads. */
@Controller()
export class CacheInspectionController {
  constructor(
    private readonly feed: CacheFeed,
    private readonly cache: WorkerCache,
  ) {}

  @Handles(listClaims)
  async listClaims({ actorUid, pageToken }: ListClaimsRequest): Promise<Reply<typeof listClaims>> {
    const [cursor, rows] = await this.read<[string, [string, string][]]>(
      claimsScript,
      ['claims', 'expiries'],
      [actorUid, pageToken || '0'],
    );
    const claims = rows.map(([uid, json]) => {
      const { worker, epoch, cpu, memory }: Claim = JSON.parse(json);
      return { actorUid: uid, worker, epoch, cpuMillis: cpu, memoryBytes: memory };
    });
    return { claims, nextPageToken: cursor === '0' ? '' : cursor };
  }

  @Handles(listCachedWorkers)
  async listCachedWorkers(): Promise<Reply<typeof listCachedWorkers>> {
    const rows = await this.read<[string, string, number, number][]>(workersScript, [
      'workers',
      'used',
      'claims',
    ]);
    const workers = rows.map(([name, json, usedSlots, claims]) => {
      const offer: { slots: number; placement: string } | undefined = json ? JSON.parse(json) : undefined;
      const leaseId = offer && fromJsonString(PlacementSchema, offer.placement).lease?.id;
      return { name, leaseId, slots: offer?.slots, usedSlots, claims };
    });
    return { workers };
  }

  private async read<Result>(script: string, names: string[], parameters: string[] = []): Promise<Result> {
    await this.feed.catchUp();
    return (await this.cache.inspect(script, names, parameters)) as Result;
  }
}
