-- Frees a key after its write did not run. The ID stays. The attempt is barred
-- even if it holds nothing, because its claim may still be on the way.
--
-- KEYS[1]  the key's record
-- ARGV[1]  attempt
-- ARGV[2]  the ID to use if there is no record
-- ARGV[3]  how long to keep a released record, ms
--
-- Replies:
--   {'ok'}    released
--   {'lost'}  this attempt does not hold the record
local key, attempt, id, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local record = read_key(key) or {state = 'released', id = id, pin = ''}
if record.state == 'done' then
  return {'lost'} -- No claim can take it any more.
end
record.barred = with_barred(record.barred, attempt)
local held = record.attempt == attempt
if not held and record.state ~= 'released' then
  write_key(key, record, record.left)
  return {'lost'}
end

record.attempt, record.state, record.caller, record.request, record.ttl = '', 'released', '', '', ttl
write_key(key, record, tonumber(ttl))
return {held and 'ok' or 'lost'}
