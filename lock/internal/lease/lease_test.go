package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/idgate/idgate/lock"
)

const valid = 9 * time.Second

// slowClaim ignores its contexts, as the real clients do.
type slowClaim struct {
	takes, releases time.Duration
	renew           func(nth int32) error
	renewals        atomic.Int32
	released        atomic.Bool
}

func (c *slowClaim) Take(context.Context) (time.Time, error) {
	sent := time.Now()
	time.Sleep(c.takes)
	return sent, nil
}

func (c *slowClaim) Renew(context.Context) error { return c.renew(c.renewals.Add(1)) }

func (c *slowClaim) Release(context.Context) error {
	time.Sleep(c.releases)
	c.released.Store(true)
	return nil
}

// onFakeClock runs test, and checks that the claim is released in the end.
func onFakeClock(t *testing.T, name string, c *slowClaim, test func(*testing.T, *slowClaim)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, c)
			time.Sleep(24 * time.Hour)
			if !c.released.Load() {
				t.Error("never released")
			}
		})
	})
}

func hang(int32) error {
	time.Sleep(time.Hour)
	return nil
}

func TestWhenTheContextEnds(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		claim *slowClaim
		at    time.Duration
	}{
		"a renewal hangs":        {&slowClaim{renew: hang}, valid},
		"taking was slow":        {&slowClaim{renew: hang, takes: valid / 2}, valid},
		"renewals fail":          {&slowClaim{renew: func(int32) error { return down }}, valid},
		"the server has lost it": {&slowClaim{renew: func(int32) error { return lock.ErrLost }}, valid / 3},
		"a slow renewal counts from its sending": {&slowClaim{renew: func(nth int32) error {
			if nth > 1 {
				return down
			}
			time.Sleep(valid / 2)
			return nil
		}}, valid/3 + valid},
		"a failed renewal is tried again": {&slowClaim{renew: func(nth int32) error {
			if nth == 2 {
				return nil
			}
			return down
		}}, valid/3 + valid/20 + valid},
	} {
		onFakeClock(t, name, c.claim, func(t *testing.T, claim *slowClaim) {
			start := time.Now()
			held, unlock, err := Hold(t.Context(), claim, valid)
			if err != nil {
				t.Fatal(err)
			}
			<-held.Done()
			synctest.Wait()
			if claim.released.Load() {
				t.Error("released while the work may be running")
			}
			if cause, err := context.Cause(held), unlock(); !errors.Is(cause, lock.ErrLost) || !errors.Is(err, lock.ErrLost) {
				t.Errorf("cause %v, unlock %v", cause, err)
			}
			if got := time.Since(start); got != c.at {
				t.Errorf("lost after %v, want %v", got, c.at)
			}
		})
	}
}

func TestSlowServer(t *testing.T) {
	onFakeClock(t, "a lock that arrives lapsed is refused", &slowClaim{takes: valid}, func(t *testing.T, c *slowClaim) {
		if _, _, err := Hold(t.Context(), c, valid); !errors.Is(err, errNoAnswer) {
			t.Errorf("got %v", err)
		}
	})
	onFakeClock(t, "the caller's deadline holds", &slowClaim{takes: time.Hour}, func(t *testing.T, c *slowClaim) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if _, _, err := Hold(ctx, c, valid); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		if synctest.Wait(); c.released.Load() {
			t.Error("released before the request that takes it had ended")
		}
	})
	onFakeClock(t, "unlock stops waiting", &slowClaim{renew: hang, releases: time.Hour}, func(t *testing.T, c *slowClaim) {
		start := time.Now()
		_, unlock, _ := Hold(t.Context(), c, valid)
		if err := unlock(); !errors.Is(err, errNoAnswer) || time.Since(start) > 2*valid {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestRenewalOutlivesTheCallersContext(t *testing.T) {
	onFakeClock(t, "until unlock", &slowClaim{renew: func(int32) error { return nil }}, func(t *testing.T, c *slowClaim) {
		ctx, cancel := context.WithCancel(t.Context())
		_, unlock, _ := Hold(ctx, c, valid)
		cancel()
		time.Sleep(10 * valid)
		if err := unlock(); err != nil {
			t.Error(err)
		}
	})
}
