package redislock

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/idgate/idgate/lock"
	"github.com/idgate/idgate/lua"
)

const firstPoll, slowestPoll = 4 * time.Millisecond, 100 * time.Millisecond

var (
	acquireScript = redis.NewScript(lua.Source("lock_acquire.lua"))
	renewScript   = redis.NewScript(lua.Source("lock_renew.lua"))
	releaseScript = redis.NewScript(lua.Source("lock_release.lua"))
)

// claim is one call of Lock, as a lease.Claim.
type claim struct {
	client     redis.UniversalClient
	key, owner string
	lease      time.Duration
}

func (c *claim) Take(ctx context.Context) (time.Time, error) {
	for poll := firstPoll; ; poll = min(2*poll, slowestPoll) {
		sent := time.Now()
		reply, err := acquireScript.Run(ctx, c.client, []string{c.key}, c.owner, c.lease.Milliseconds()).Text()
		if err != nil {
			return sent, fmt.Errorf("redislock: acquire: %w", err)
		}
		if reply == "held" {
			return sent, nil
		}
		select {
		case <-ctx.Done():
			return sent, ctx.Err()
		case <-time.After(poll/2 + rand.N(poll/2)): // Waiters that came together spread out.
		}
	}
}

func (c *claim) Renew(ctx context.Context) error {
	reply, err := renewScript.Run(ctx, c.client, []string{c.key}, c.owner, c.lease.Milliseconds()).Text()
	if err != nil {
		return fmt.Errorf("redislock: renew: %w", err)
	}
	if reply != "held" {
		return fmt.Errorf("%w: Redis no longer has it", lock.ErrLost)
	}
	return nil
}

func (c *claim) Release(ctx context.Context) error {
	if err := releaseScript.Run(ctx, c.client, []string{c.key}, c.owner).Err(); err != nil {
		return fmt.Errorf("redislock: release: %w", err)
	}
	return nil
}
