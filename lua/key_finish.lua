-- Stores the reply of a key's write. An attempt may finish after its lease has
-- lapsed, unless another has taken the record. Every keyed write runs this, so
-- it stands alone and answers with a bare word.
--
-- KEYS[1]  the key's record
-- ARGV[1]  the done record, which starts with the attempt's 16 characters
-- ARGV[2]  how long to keep it, ms
--
-- Replies:
--   'ok'
--   'lost'  this attempt does not hold the record
local key, done, ttl = KEYS[1], ARGV[1], ARGV[2]

local record = redis.call('GET', key)
if not record or record:sub(1, 16) ~= done:sub(1, 16) then
  return 'lost'
end
if redis.pcall('SET', key, done, 'PX', ttl).err then
  -- When memory is full, Redis lets a script go on after a write that adds nothing.
  redis.call('PEXPIRE', key, ttl)
  redis.call('SET', key, done, 'PX', ttl)
end
return 'ok'
