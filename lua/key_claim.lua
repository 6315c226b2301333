-- Claims a key for one attempt, or says what became of the attempt that has it.
--
-- KEYS[1]  the key's record
-- ARGV[1]  attempt
-- ARGV[2]  the ID to use if the record has none
-- ARGV[3]  lease, ms
-- ARGV[4]  how long the record outlives the lease, ms
-- ARGV[5]  caller digest
-- ARGV[6]  request digest
-- ARGV[7]  '1' to take over from an attempt whose lease has lapsed
-- ARGV[8]  what the ID is tied to (a partition or a token), or ''. A released
--          record keeps its ID unless this differs.
--
-- Replies, besides those of duplicate:
--   {'ok', id}      claimed by this attempt, now or by an earlier copy of this call
--   {'retry', id}   taken over from an attempt whose lease had lapsed
--   {'barred'}      this attempt was released
local key, attempt, id, lease, ttl, pin = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[8]

local now = clock()
local status = 'ok'
local record = redis.call('HMGET', key, 'id', 'keep', 'attempt', 'barred', 'pin', 'caller', 'request', 'reply', 'lease')
if record[1] and now >= tonumber(record[2]) then
  redis.call('DEL', key)
elseif record[1] then
  if is_barred(record[4], attempt) then
    return {'barred'}
  end
  if record[3] == attempt then
    if record[8] then
      return {'ok', record[1]}
    end
    -- Write again, so that a WAIT on this connection has something to confirm.
  elseif record[3] then
    local reply = duplicate(now, record[1], record[6] == ARGV[5], record[7] == ARGV[6], record[8], record[9])
    if reply[1] ~= 'unknown' or ARGV[7] ~= '1' then
      return reply
    end
    status = 'retry'
  end
  if record[3] or pin == '' or pin == record[5] then
    id, pin = record[1], record[5] or ''
  end
end

redis.call('HSET', key, 'id', id, 'attempt', attempt, 'lease', int(now + lease), 'keep', int(now + lease + ttl),
  'caller', ARGV[5], 'request', ARGV[6], 'pin', pin)
redis.call('PEXPIRE', key, int(lease + ttl))
return {status, id}
