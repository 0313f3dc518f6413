import { bookkeeping } from '../cache-scripts.js';

// The Lua scripts that reserve room for gangs. Each runs atomically in Redis.

const holding = `${bookkeeping}
local now = clock()
sweep(now)
redis.call('ZREMRANGEBYSCORE', reserved, 0, now)

local function drop(uids)
  for _, uid in ipairs(uids) do
    local claim = read(claims, uid)
    if claim and claim.held then release(uid) end
    redis.call('ZREM', reserved, uid)
  end
end
`;

/** Takes the least acceptable checkpoint and a question. Every collection in the answer is an object. */
export const surveyScript = `${holding}
if position < tonumber(ARGV[1]) then return false end
local question = cjson.decode(ARGV[2])
local answer = { workers = {}, claims = {}, places = placesOf(question.payer) }

for _, name in ipairs(redis.call('HKEYS', workers)) do
  local offer, suited = read(workers, name), {}
  for index, needs in ipairs(question.needs) do
    if (needs.only == '' or needs.only == name) and suits(needs, name, offer) then suited[tostring(index - 1)] = true end
  end
  if next(suited) then
    local size = { slots = offer.slots, cpu = offer.cpu, memory = offer.memory }
    answer.workers[name] = { size = size, used = usage(name), profile = offer.profile, suited = suited }
  end
end

for _, uid in ipairs(question.uids) do answer.claims[uid] = read(claims, uid) end
for _, uid in ipairs(redis.call('ZRANGE', reserved, 0, -1)) do
  answer.claims[uid] = read(claims, uid)
  if answer.claims[uid] then answer.claims[uid].reserved = true end
end
return cjson.encode(answer)
`;

/** Takes the least acceptable checkpoint, a booking, and how long it lasts. Gives 0, holding nothing, if it no longer fits. */
export const bookScript = `${holding}
if position < tonumber(ARGV[1]) then return 0 end
local booking = cjson.decode(ARGV[2])
local deadline = now + tonumber(ARGV[3])
drop(booking.members)

local function fits()
  for _, uid in ipairs(booking.placed) do
    if not read(claims, uid) then return false end
    redis.call('ZADD', reserved, deadline, uid)
  end
  for _, seat in ipairs(booking.seats) do
    if read(claims, seat.uid) or not read(workers, seat.worker) then return false end
    hold(seat.uid, {
      worker = seat.worker, epoch = seat.epoch, cpu = seat.cpu, memory = seat.memory,
      payer = booking.payer, held = booking.held,
    }, deadline)
    redis.call('ZADD', reserved, deadline, seat.uid)
    local total, ceiling = usage(seat.worker), booking.ceilings[seat.worker]
    if total.slots > ceiling.slots
      or (seat.cpu > 0 and total.cpu > ceiling.cpu)
      or (seat.memory > 0 and total.memory > ceiling.memory) then
      return false
    end
  end
  return not booking.limit or #booking.seats == 0
    or tonumber(redis.call('HGET', running, booking.payer)) <= booking.limit
end

if fits() then return 1 end
drop(booking.members)
return 0
`;

/** Takes uids, and how long their room is to last from now. What has lapsed stays so. */
export const renewScript = `${holding}
local deadline = now + tonumber(ARGV[2])
for _, uid in ipairs(cjson.decode(ARGV[1])) do
  redis.call('ZADD', reserved, 'XX', deadline, uid)
  local claim = read(claims, uid)
  if claim and claim.held then redis.call('ZADD', expiries, deadline, uid) end
end
`;

/** Takes uids. */
export const releaseScript = `${holding}
drop(cjson.decode(ARGV[1]))
`;
