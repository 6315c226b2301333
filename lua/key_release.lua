-- Frees a key after its write did not run. The ID stays. The attempt is barred
-- even if it holds nothing, because its claim may still be on the way.
--
-- KEYS[1]  the key's record
-- ARGV[1]  attempt
-- ARGV[2]  the ID to use if there is no record
-- ARGV[3]  how long to keep a released record, ms
--
-- Replies:
--   {'ok'}    released
--   {'lost'}  this attempt does not hold the record
local key, attempt, id, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local record = redis.call('HMGET', key, 'id', 'attempt', 'barred')
local barred = with_barred(record[3], attempt)
local held = record[2] == attempt
if record[1] and not held then
  redis.call('HSET', key, 'barred', barred)
  return {'lost'}
end

if held then
  redis.call('HDEL', key, 'attempt', 'lease', 'caller', 'request', 'reply')
end
redis.call('HSET', key, 'id', record[1] or id, 'barred', barred, 'keep', int(clock() + ttl))
redis.call('PEXPIRE', key, ttl)
return {held and 'ok' or 'lost'}
