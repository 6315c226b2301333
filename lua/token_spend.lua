-- Deletes a token's live field. Only the attempt that did so may run its write.
--
-- KEYS[1]  the token's record
-- ARGV[1]  attempt
-- ARGV[2]  scope, or ''
-- Only when the reply will be stored for replay:
-- ARGV[3]  lease, ms
-- ARGV[4]  how long the record outlives the lease, ms
-- ARGV[5]  caller digest
-- ARGV[6]  request digest
-- ARGV[7]  '1' to take over from an attempt whose lease has lapsed
--
-- Replies, besides those of current_owner and duplicate:
--   {'ok', id}      spent by this attempt, now or by an earlier copy of this call
--   {'retry', id}   taken over from an attempt whose lease had lapsed
--   {'used', id}
--   {'expired'}     or never issued
--   {'stale'}       issued under another owner, whose spend may have been lost
--   {'scope'}       issued for another scope
--   {'barred'}      this attempt was released
local key, attempt, scope, lease = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local now = clock()
local record = redis.call('HMGET', key, 'id', 'live', 'owner', 'expires', 'scope', 'attempt', 'barred', 'keep', 'retry')
local id, live, expires, keep = record[1], record[2], record[4], record[8]
if not id or now >= tonumber(keep or expires) then
  return {'expired'}
end
if record[6] == attempt then
  return {record[9] and 'retry' or 'ok', id}
end
if is_barred(record[7], attempt) then
  return {'barred'}
end

if not live then
  if not (lease and keep) then
    return {'used', id}
  end
  local run = redis.call('HMGET', key, 'caller', 'request', 'reply', 'lease')
  local reply = duplicate(id, run[1] == ARGV[5], run[2] == ARGV[6], run[3], (run[4] or 0) - now)
  if reply[1] ~= 'unknown' or ARGV[7] ~= '1' then
    return reply
  end
end

local owner, refusal = current_owner()
if not owner then
  return refusal
end
if record[3] ~= owner then
  return {'stale'}
end
if record[5] ~= scope then
  return {'scope'}
end

-- Deleting first also lets the script go on when memory is full.
redis.call('HDEL', key, 'live')
if lease then
  keep = math.max(tonumber(expires), now + lease + ARGV[4])
  redis.call('HSET', key, 'attempt', attempt, 'lease', int(now + lease), 'keep', int(keep), 'caller', ARGV[5], 'request', ARGV[6])
  redis.call('PEXPIRE', key, int(keep - now))
else
  redis.call('HSET', key, 'attempt', attempt)
end
if not live then
  redis.call('HSET', key, 'retry', '1') -- For a resend.
  return {'retry', id}
end
return {'ok', id}
