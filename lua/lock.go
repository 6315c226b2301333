package lua

import _ "embed" // For go:embed.

// LockAcquire takes a lock on a business key if it is free.
//
//go:embed lock_acquire.lua
var LockAcquire string

// LockRenew restarts the lease of a lock for its owner.
//
//go:embed lock_renew.lua
var LockRenew string

// LockRelease frees a lock for its owner.
//
//go:embed lock_release.lua
var LockRelease string
