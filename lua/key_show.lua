-- Reads a key's record for an operator.
--
-- KEYS[1]  the key's record
--
-- Replies:
--   {state, id, expires, reply}  state is 'running', 'unknown', 'done' or 'released';
--                                expires is Unix ms; reply is '' unless one is stored
--   {'missing'}
local record = read_key(KEYS[1])
if not record then
  return {'missing'}
end
if record.state == 'running' and record.lease <= 0 then
  record.state = 'unknown'
end
return {record.state, record.id, clock() + record.left, record.reply}
