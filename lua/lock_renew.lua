-- Restarts the lease of a lock, for its owner only. It never takes a free
-- lock, because another owner may have come and gone.
--
-- KEYS[1]  the lock
-- ARGV[1]  owner
-- ARGV[2]  lease, in milliseconds
--
-- Replies:
--   "held"  the owner holds the lock, for a whole lease from now
--   "lost"  the lock is free or another owner's; nothing changed
local key, owner, lease_ms = KEYS[1], ARGV[1], ARGV[2]

if redis.call("GET", key) ~= owner then
  return "lost"
end
redis.call("PEXPIRE", key, lease_ms)
return "held"
