package lock

import (
	"context"
	"errors"
)

// Once locks key, asks done whether the work is already done, calls do if it
// is not, and unlocks, even after a panic. Do must leave the record that done
// looks for, and commit it before it returns.
//
// Ran reports whether do was called. The error is that of the lock, done or
// do, and also matches [ErrLost] if the lock was lost on the way: with ran
// true, another caller may have done the work as well. A lock that is merely
// slow to come free is not an error, since the work's result stands.
func Once(
	ctx context.Context, locker Locker, key string,
	done func(context.Context) (bool, error), do func(context.Context) error,
) (ran bool, err error) {
	held, unlock, err := locker.Lock(ctx, key)
	if err != nil {
		return false, err
	}
	defer func() {
		if lost := unlock(); errors.Is(lost, ErrLost) && !errors.Is(err, ErrLost) {
			err = errors.Join(err, lost)
		}
	}()

	if already, err := done(held); already || err != nil {
		return false, err
	}
	// "Not done" is only true for as long as the lock is held.
	if held.Err() != nil {
		return false, context.Cause(held)
	}
	return true, do(held)
}
