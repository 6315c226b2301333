-- Claims a key for one attempt, or says what became of the attempt that has it.
-- Go first tries SET NX with the same record, and runs this if that fails.
--
-- KEYS[1]  the key's record
-- ARGV[1]  the running record to store. A released record keeps its own ID,
--          unless this one has a different pin.
-- ARGV[2]  the lease plus the record's ttl, ms
-- ARGV[3]  '1' to take over from an attempt whose lease has lapsed
--
-- Replies, besides those of duplicate:
--   {'ok', id}      claimed by this attempt, now or by an earlier copy of this call
--   {'retry', id}   taken over from an attempt whose lease had lapsed
--   {'barred'}      this attempt was released
local key, claim, life, retry = KEYS[1], parse_key(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1'

local status = 'ok'
local record = read_key(key)
if record then
  if is_barred(record.barred, claim.attempt) then
    return {'barred'}
  end
  if record.attempt == claim.attempt then
    status = record.pin == 'retry' and 'retry' or 'ok'
    if record.state ~= 'running' then
      return {status, record.id}
    end
    -- Write again, so that a WAIT on this connection has something to confirm.
  elseif record.state ~= 'released' then
    local reply = duplicate(record.id, record.caller == claim.caller, record.request == claim.request,
      record.state == 'done' and record.reply, record.lease)
    if reply[1] ~= 'unknown' or not retry then
      return reply
    end
    -- Such a record is never released, so its pin is free to remember this for a resend.
    status, record.pin = 'retry', 'retry'
  end
  if record.state ~= 'released' or claim.pin == record.pin then
    claim.id, claim.pin = record.id, record.pin
  end
  claim.barred = record.barred
end

write_key(key, claim, life)
return {status, claim.id}
