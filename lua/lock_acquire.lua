-- Takes a lock that is free. Safe to run twice: an owner finds its own value.
--
-- KEYS[1]  the lock
-- ARGV[1]  owner: random text, new for each attempt to lock
-- ARGV[2]  lease, in milliseconds
--
-- Replies:
--   "held"  the owner holds the lock, for a whole lease from now
--   "busy"  another owner holds it; nothing changed
local key, owner, lease_ms = KEYS[1], ARGV[1], ARGV[2]

if redis.call("SET", key, owner, "NX", "PX", lease_ms) then
  return "held"
end
if redis.call("GET", key) ~= owner then
  return "busy"
end
redis.call("PEXPIRE", key, lease_ms)
return "held"
