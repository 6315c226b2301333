-- Makes a token good again after its write did not run. The owner, ID and
-- expiry stay. The attempt is barred even if it holds nothing, because its
-- spend may still be on the way.
--
-- KEYS[1]  the token's record
-- ARGV[1]  attempt
--
-- Replies:
--   {'ok'}    released
--   {'lost'}  the record is gone, or this attempt does not hold it
local key, attempt = KEYS[1], ARGV[1]

local record = redis.call('HMGET', key, 'expires', 'attempt', 'barred')
if not record[1] then
  return {'lost'}
end
local barred = with_barred(record[3], attempt)
if record[2] ~= attempt then
  redis.call('HSET', key, 'barred', barred)
  return {'lost'}
end

redis.call('HDEL', key, 'attempt', 'lease', 'keep', 'caller', 'request', 'reply')
redis.call('HSET', key, 'live', '1', 'barred', barred)
redis.call('PEXPIRE', key, int(math.max(record[1] - clock(), 1)))
return {'ok'}
