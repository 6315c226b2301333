-- A key's record is one string, so that a first claim is a plain SET NX:
--
--   attempt:state:id:caller:request:ttl:expires:pin:barred:reply
--
-- It is set to expire ttl after its lease, so the lease is what the key's own
-- TTL has above ttl. docs/storage.md describes the fields.

local function parse_key(text)
  local record = {}
  local _, at
  _, at, record.attempt, record.state, record.id, record.caller, record.request, record.ttl, record.expires, record.pin, record.barred =
    string.find(text, '^' .. string.rep('([^:]*):', 9))
  record.reply = string.sub(text, at + 1)
  return record
end

-- Returns the record with the ms that it and its lease have left, or nil.
local function read_key(key)
  local text = redis.call('GET', key)
  if not text then
    return nil
  end
  local record = parse_key(text)
  record.left = redis.call('PTTL', key)
  if record.left < 0 then
    record.left = record.ttl + 0 -- Someone removed its TTL, and with it the lease.
  end
  -- miniredis's TTLs stand still. Elsewhere expires is not trusted, because a
  -- gateway's clock wrote it.
  if current_owner() == 'miniredis' then
    record.left = math.min(record.left, record.expires - clock())
    if record.left <= 0 then
      return nil
    end
  end
  record.lease = record.state == 'running' and record.left - record.ttl or 0
  return record
end

-- Stores a record that has no reply, for so many ms.
local function write_key(key, record, life)
  life = math.max(life, 1)
  -- If the key exists, writing its TTL first lets the script go on when memory is full.
  if record.left then
    redis.call('PEXPIRE', key, int(life))
  end
  redis.call('SET', key, table.concat({
    record.attempt, record.state, record.id, record.caller, record.request, record.ttl, int(clock() + life), record.pin, record.barred, '',
  }, ':'), 'PX', int(life))
end

