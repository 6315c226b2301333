-- Reads a key's record for an operator.
--
-- KEYS[1]  the key's record
--
-- Replies:
--   {state, id, keep, reply}  state is 'running', 'unknown', 'done' or 'released';
--                             keep is Unix ms; reply is '' unless one is stored
--   {'missing'}
local now = clock()
local record = redis.call('HMGET', KEYS[1], 'id', 'keep', 'attempt', 'reply', 'lease')
if not record[1] or now >= tonumber(record[2]) then
  return {'missing'}
end

local state = 'released'
if record[3] then
  state = duplicate(now, record[1], true, true, record[4], record[5])[1]
end
return {state, record[1], tonumber(record[2]), record[4] or ''}
