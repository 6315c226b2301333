-- Reads a token without spending it.
--
-- KEYS[1]  the token's record
--
-- Replies, besides those of current_owner:
--   {'issued', id, expires}  expires is Unix ms
--   {'used', id, expires}
--   {'expired'}              or never issued
--   {'stale'}                unspent, but issued under another owner
local record = redis.call('HMGET', KEYS[1], 'id', 'live', 'owner', 'expires', 'keep')
local id, expires = record[1], record[4]
if not id or clock() >= tonumber(record[5] or expires) then
  return {'expired'}
end
if not record[2] then
  return {'used', id, tonumber(expires)}
end

local owner, refusal = current_owner()
if not owner then
  return refusal
end
if record[3] ~= owner then
  return {'stale'}
end
return {'issued', id, tonumber(expires)}
