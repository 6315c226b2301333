-- Moves the lease of a token's running write.
--
-- KEYS[1]  the token's record
-- ARGV[1]  attempt
-- ARGV[2]  lease from now, ms; 0 declares the outcome unknown
-- ARGV[3]  how long the record outlives the lease, ms
--
-- Replies:
--   {'ok'}
--   {'lost'}  this attempt does not hold the record, or has finished
local key, attempt, lease, ttl = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]

local record = redis.call('HMGET', key, 'attempt', 'lease', 'expires')
if record[1] ~= attempt or not record[2] then
  return {'lost'}
end

local now = clock()
local keep = math.max(tonumber(record[3]), now + lease + ttl)
-- PEXPIRE goes first, so that the script goes on when memory is full.
redis.call('PEXPIRE', key, int(keep - now))
redis.call('HSET', key, 'lease', lease > 0 and int(now + lease) or '0', 'keep', int(keep))
return {'ok'}
