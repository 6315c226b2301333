// Package lease holds a lock that lives on a server, by the local clock.
//
// The invariant: a holder's context ends at most `valid` after the sending of
// the last request that the server confirmed. Neither client library can be
// interrupted, so every call runs in a goroutine that may be left behind.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/idgate/idgate/lock"
)

// Claim is one caller's attempt on one key. Its methods may outlast their context.
type Claim interface {
	// Take waits for the lock, and returns when the winning request was sent.
	Take(ctx context.Context) (sent time.Time, err error)
	// Renew confirms and prolongs the claim, or returns lock.ErrLost.
	Renew(ctx context.Context) error
	// Release removes what Take may have left, even a Take that failed.
	Release(ctx context.Context) error
}

var (
	errUnconfirmed = fmt.Errorf("%w: the server did not confirm it in time", lock.ErrLost)
	errNoAnswer    = errors.New("lock: the server did not answer in time")
)

// Hold takes a claim and keeps it, with the results of lock.Locker's Lock.
// The server must honour a confirmed request for longer than valid.
func Hold(ctx context.Context, claim Claim, valid time.Duration) (context.Context, func() error, error) {
	sent, err := take(ctx, claim, valid)
	if err != nil {
		return nil, nil, err
	}
	held, cancel := context.WithCancelCause(ctx)
	h := &holder{claim: claim, valid: valid, until: sent.Add(valid)}
	unlocking, kept := make(chan struct{}), make(chan error, 1)
	detached := context.WithoutCancel(ctx)
	go func() {
		lost := h.keep(detached, unlocking)
		cancel(lost)
		kept <- lost
	}()
	return held, sync.OnceValue(func() error {
		close(unlocking)
		lost := <-kept
		released := call(detached, claim.Release)
		if lost != nil {
			return lost
		}
		return await(released, valid)
	}), nil
}

// take returns as soon as ctx ends, and releases a lock that arrives too late.
func take(ctx context.Context, claim Claim, valid time.Duration) (time.Time, error) {
	if err := ctx.Err(); err != nil {
		return time.Time{}, err
	}
	var sent time.Time
	taken := make(chan struct{})
	result := call(ctx, func(ctx context.Context) (err error) {
		defer close(taken)
		sent, err = claim.Take(ctx)
		return err
	})
	var err error
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case err = <-result:
		if err == nil && time.Since(sent) < valid {
			return sent, nil
		}
		if err == nil {
			err = errNoAnswer
		}
	}
	go func() {
		<-taken
		_ = claim.Release(context.WithoutCancel(ctx)) // The caller has its error already.
	}()
	return time.Time{}, err
}

type holder struct {
	claim Claim
	valid time.Duration
	until time.Time
}

// keep renews the claim until it is lost, which is its only error, or unlocked.
func (h *holder) keep(ctx context.Context, unlocking <-chan struct{}) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		sent    time.Time
		renewed <-chan error // Not nil while a renewal is in flight.
		lapsed  = time.After(time.Until(h.until))
		due     = time.After(time.Until(h.until) - h.valid*2/3)
	)
	for {
		select {
		case <-lapsed:
			return errUnconfirmed
		case <-unlocking:
			return h.confirm(ctx)
		case <-due:
			sent, renewed = time.Now(), call(ctx, h.claim.Renew)
		case err := <-renewed:
			renewed = nil
			switch {
			case errors.Is(err, lock.ErrLost):
				return err
			case err != nil:
				due = time.After(h.valid / 20)
			default:
				h.until = sent.Add(h.valid)
				lapsed = time.After(time.Until(h.until))
				due = time.After(time.Until(sent.Add(h.valid / 3)))
			}
		}
	}
}

// confirm finds a loss since the last renewal. Release cannot: when it is sent
// again after a lost reply, its own success looks like a loss.
func (h *holder) confirm(ctx context.Context) error {
	left := time.Until(h.until)
	if left <= 0 {
		return errUnconfirmed
	}
	if err := await(call(ctx, h.claim.Renew), left); errors.Is(err, lock.ErrLost) {
		return err
	}
	return nil
}

func call(ctx context.Context, f func(context.Context) error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f(ctx) }()
	return result
}

func await(result <-chan error, limit time.Duration) error {
	select {
	case err := <-result:
		return err
	case <-time.After(limit):
		return errNoAnswer
	}
}
