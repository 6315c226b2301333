-- Deletes a key's record, so that the next request with that key runs.
--
-- KEYS[1]  the key's record
--
-- Replies:
--   {'ok'}
--   {'missing'}
if redis.call('DEL', KEYS[1]) == 0 then
  return {'missing'}
end
return {'ok'}
