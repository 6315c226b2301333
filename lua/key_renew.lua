-- Moves the lease of a key's running write.
--
-- KEYS[1]  the key's record
-- ARGV[1]  attempt
-- ARGV[2]  lease from now, ms; 0 declares the outcome unknown
--
-- Replies:
--   {'ok'}
--   {'lost'}  this attempt does not hold the record, or has ended
local key, attempt, lease = KEYS[1], ARGV[1], tonumber(ARGV[2])

local record = read_key(key)
if not record or record.attempt ~= attempt or record.state ~= 'running' then
  return {'lost'}
end
if lease == 0 then
  record.state = 'unknown'
end
write_key(key, record, lease + record.ttl)
return {'ok'}
