-- Stores the reply of a token's write. An attempt may finish
-- after its lease has lapsed, unless another has taken the record.
--
-- KEYS[1]  the token's record
-- ARGV[1]  attempt
-- ARGV[2]  how long to keep the reply, ms
-- ARGV[3]  the reply, or '' when it cannot be replayed
--
-- Replies:
--   {'ok'}
--   {'lost'}  this attempt does not hold the record
local key, attempt, ttl, reply = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local record = redis.call('HMGET', key, 'attempt', 'expires')
if record[1] ~= attempt then
  return {'lost'}
end

local now = clock()
local keep = math.max(tonumber(record[2]), now + ttl)
-- Deleting first also lets the script go on when memory is full.
redis.call('HDEL', key, 'lease')
redis.call('HSET', key, 'reply', reply, 'keep', int(keep))
redis.call('PEXPIRE', key, int(keep - now))
return {'ok'}
