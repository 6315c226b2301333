-- Tries each command that the other scripts use, for idgate doctor.
--
-- KEYS[1]  a key that does not exist, and does not afterwards
--
-- Replies:
--   {'ok'}
--   {'refused', command, error}  the first that failed
local key = KEYS[1]
-- HSET is the first write, so that full memory shows.
for _, command in ipairs({
  {'HGET', key, 'x'}, {'HMGET', key, 'x'}, {'HSET', key, 'x', '1'}, {'HDEL', key, 'x'},
  {'SET', key, '1', 'PX', '1000'}, {'GET', key}, {'PTTL', key}, {'PEXPIRE', key, '1'}, {'DEL', key},
}) do
  local reply = redis.pcall(unpack(command))
  if type(reply) == 'table' and reply.err then
    redis.pcall('DEL', key)
    return {'refused', string.lower(command[1]), reply.err}
  end
end
return {'ok'}
