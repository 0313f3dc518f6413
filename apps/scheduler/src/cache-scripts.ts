// The Lua scripts that feed the worker cache and claim room in it. Each runs atomically in Redis.

/**
 * - checkpoint: the last sequence of the log that was applied
 * - workers: name to offer, for the workers that take actors
 * - used: name to what is claimed there
 * - load: those workers, by the share of their slots in use
 * - claims: actor uid to its one claim
 * - expiries: the claims that no event has confirmed yet, by deadline
 * - running: atespace to its number of claims
 * - begun: atespace to the number of those that an event has confirmed
 * - spread: ATESPACE/WORKER to its number of claims there
 * - reserved: the uids of gangs' members, by deadline. Each that has no placement has a claim that is `held`:
 *   'ready', or 'waiting' while the room is still that of actors which are being evicted
 */
export const keyNames = [
  'checkpoint',
  'workers',
  'used',
  'load',
  'claims',
  'expiries',
  'running',
  'begun',
  'spread',
  'reserved',
];

export const bookkeeping = `
local ${keyNames.join(', ')} = unpack(KEYS)

local function read(key, field)
  local json = redis.call('HGET', key, field)
  return json and cjson.decode(json) or nil
end

local function usage(name)
  return read(used, name) or { slots = 0, cpu = 0, memory = 0 }
end

local function rank(name)
  local offer = read(workers, name)
  if offer then redis.call('ZADD', load, usage(name).slots / offer.slots, name)
  else redis.call('ZREM', load, name) end
end

local function tally(key, field, sign)
  local sum = redis.call('HINCRBY', key, field, sign)
  if sum == 0 then redis.call('HDEL', key, field) end
end

local function count(claim, sign)
  if claim.payer then
    tally(running, claim.payer, sign)
    tally(spread, claim.payer .. '/' .. claim.worker, sign)
    if claim.rank then tally(begun, claim.payer, sign) end
  end
  local total = usage(claim.worker)
  total.slots = total.slots + sign
  total.cpu = total.cpu + sign * claim.cpu
  total.memory = total.memory + sign * claim.memory
  if total.slots == 0 then redis.call('HDEL', used, claim.worker)
  else redis.call('HSET', used, claim.worker, cjson.encode(total)) end
  rank(claim.worker)
end

local function release(uid)
  local claim = read(claims, uid)
  if not claim then return end
  redis.call('HDEL', claims, uid)
  redis.call('ZREM', expiries, uid)
  count(claim, -1)
end

local function book(uid, claim)
  redis.call('HSET', claims, uid, cjson.encode(claim))
  count(claim, 1)
end

local function hold(uid, claim, deadline)
  book(uid, claim)
  redis.call('ZADD', expiries, deadline, uid)
end

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function sweep(now)
  for _, uid in ipairs(redis.call('ZRANGEBYSCORE', expiries, 0, now, 'LIMIT', 0, 1000)) do release(uid) end
end

local function suits(needs, name, offer)
  if offer.class ~= needs.class or offer.cpu < needs.cpu or offer.memory < needs.memory then return false end
  if needs.unfitCpus[offer.profile] or needs.unfitWorkers[name] then return false end
  for _, pair in ipairs(needs.labels) do
    if offer.labels[pair[1]] ~= pair[2] then return false end
  end
  return true
end

local function placesOf(payer)
  local places = {}
  for _, name in ipairs(redis.call('HKEYS', used)) do
    places[name] = tonumber(redis.call('HGET', spread, payer .. '/' .. name) or '')
  end
  return places
end

local position = tonumber(redis.call('GET', checkpoint) or 0)
`;

/** Takes the sequence before a batch, its last sequence, and its updates. Gives 0 if the cache has a gap. */
export const applyScript = `${bookkeeping}
if position < tonumber(ARGV[1]) then return 0 end

for _, update in ipairs(cjson.decode(ARGV[3])) do
  if update.sequence <= position then
    -- Another replica has applied it.
  elseif update.name then
    if update.offer then redis.call('HSET', workers, update.name, update.offer)
    else redis.call('HDEL', workers, update.name) end
    rank(update.name)
  else
    -- A claim for a later epoch is ahead of this event, and stays. A deleted actor has no epoch.
    local claim = read(claims, update.uid)
    local isBooked = claim and update.claim and claim.rank and claim.epoch == update.epoch and claim.worker == update.claim.worker
    if not isBooked and not (claim and update.epoch and claim.epoch > update.epoch) then
      release(update.uid)
      if update.claim then
        update.claim.rank = claim and claim.epoch == update.epoch and claim.rank
          or tonumber(redis.call('HGET', begun, update.claim.payer) or 0) + 1
        book(update.uid, update.claim)
      elseif claim and update.epoch then
        -- A gang's member keeps its room for its next epoch.
        local deadline = redis.call('ZSCORE', reserved, update.uid)
        if deadline then
          claim.epoch, claim.rank, claim.held = update.epoch + 1, nil, claim.held or 'ready'
          hold(update.uid, claim, deadline)
        end
      end
    end
  end
end

if position < tonumber(ARGV[2]) then redis.call('SET', checkpoint, ARGV[2]) end
return 1
`;

/** Takes the least acceptable checkpoint, a request, and how long an unconfirmed claim lasts. */
export const claimScript = `${bookkeeping}
if position < tonumber(ARGV[1]) then return { 'behind' } end

local request = cjson.decode(ARGV[2])
local now = clock()
sweep(now)

local function grant(name, offer)
  local claim = { worker = name, epoch = request.epoch, cpu = request.cpu, memory = request.memory, payer = request.payer }
  release(request.uid)
  hold(request.uid, claim, now + tonumber(ARGV[3]))
  return { 'claimed', offer.placement }
end

local earlier = read(claims, request.uid)
if earlier then
  local confirmed = not redis.call('ZSCORE', expiries, request.uid)
  if earlier.epoch > request.epoch or (earlier.epoch == request.epoch and confirmed) then return { 'begun' } end
  if earlier.held == 'waiting' then return { 'pending' } end
  -- It has its room, however full a waiting gang makes the worker look, and two callers that race for one epoch
  -- must get the same worker.
  if earlier.epoch == request.epoch then
    local offer = read(workers, earlier.worker)
    if offer and suits(request, earlier.worker, offer) and (request.only == '' or request.only == earlier.worker)
      and request.cpu <= earlier.cpu and request.memory <= earlier.memory then
      return grant(earlier.worker, offer)
    end
    request.quotaOnly = false
  end
  -- Reserved room is given up only for other room.
  if not earlier.held then release(request.uid) end
end

local taken = request.limit and tonumber(redis.call('HGET', running, request.payer) or 0) or 0
if request.limit and earlier and earlier.held then taken = taken - 1 end
if request.limit and taken >= request.limit then return { 'quota', cjson.encode(placesOf(request.payer)) } end
if request.quotaOnly then return { 'full', '{}', taken } end

local full = {}
local function try(name, profile)
  local offer = read(workers, name)
  if not offer or not suits(request, name, offer) then return nil end
  if profile ~= '' and offer.profile ~= profile then return nil end
  local total = usage(name)
  if total.slots >= offer.slots
    or (request.cpu > 0 and total.cpu + request.cpu > offer.cpu)
    or (request.memory > 0 and total.memory + request.memory > offer.memory) then
    full[name] = total.slots
    return nil
  end
  return grant(name, offer)
end

local function search(profile)
  local result = try(request.preferred, profile)
  local offset = 0
  while not result do
    local names = redis.call('ZRANGE', load, offset, offset + 15)
    if #names == 0 then return nil end
    for _, name in ipairs(names) do result = result or try(name, profile) end
    offset = offset + #names
  end
  return result
end

if request.only ~= '' then return try(request.only, '') or { 'full', cjson.encode(full), taken } end
-- Another kind of CPU may be able to restore the snapshot too, which only its worker can tell.
return search(request.profile) or (request.profile ~= '' and search('')) or { 'full', cjson.encode(full), taken }
`;
