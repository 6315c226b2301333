// Package lock lets one caller at a time work on a business key, such as an
// order number.
//
// A lock alone only puts duplicates in a queue. [Once] adds the step that
// stops them: with the lock held, see whether the work is already done.
//
// [Local] serves one process. Packages redislock and zklock serve many, and
// can lose a lock that is in use; the holder learns so through its context.
// No lock here can stop a holder that was paused from finishing a write, so
// back a write that must never repeat with a unique key in the database.
package lock

import (
	"context"
	"errors"
)

var (
	// ErrLost means that the holder can no longer be sure it is alone. It is
	// the [context.Cause] of the holder's context, and the error of its unlock.
	ErrLost = errors.New("lock: lost while held")

	// ErrEmptyKey refuses the empty key, which is usually a missing field and
	// would put unrelated work behind one lock.
	ErrEmptyKey = errors.New("lock: the key is empty")
)

// Locker gives out one lock per key. It is safe for concurrent use.
type Locker interface {
	// Lock waits until it holds the lock on key, which is any text but "", or
	// until ctx ends. Locks are not reentrant, and waiters are in no order.
	//
	// Do the work under held. It ends when ctx does, at unlock, and with the
	// cause ErrLost when the lock is lost.
	//
	// Always call unlock. The end of ctx does not free the lock, because the
	// work may still be running. Unlock returns ErrLost if the lock was lost;
	// any other error means that it was not seen to be lost, but may take a
	// while to come free. Further calls return the same result.
	Lock(ctx context.Context, key string) (held context.Context, unlock func() error, err error)
}
