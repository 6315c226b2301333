package record

import (
	"context"
	"time"

	"github.com/idgate/idgate/internal/problem"
	"github.com/idgate/idgate/internal/shard"
	"github.com/idgate/idgate/redisid"
)

var (
	claimScript      = shard.NewScript("key_claim.lua")
	releaseKeyScript = shard.NewScript("key_release.lua")
	showScript       = shard.NewScript("key_show.lua")
	forgetScript     = shard.NewScript("key_forget.lua")
)

// Key names a record. Keys that differ in any part are different records.
type Key struct {
	Route  string // Of a business key; "" for an Idempotency-Key.
	Caller string // When callers have key spaces of their own.
	Value  string
}

// KeyClaim is a request to run under a key.
type KeyClaim struct {
	Key Key
	Terms
	ID       redisid.ID // For a record that has none.
	Pin      string     // What ID is tied to, if anything.
	Replicas int        // That must hold the claim.
}

// locate puts every key on slot 0, so that adding a shard never hides one.
func (s *Store) locate(key Key) (*shard.Shard, string, error) {
	home := s.set.Slot(0)
	if home == nil {
		return nil, "", problem.New(problem.StoreUnavailable, "keys live on the Redis shard in slot 0, and none is configured")
	}
	return home, s.redisKey(":k:", key.Route, key.Caller, key.Value), nil
}

// Claim takes a key for one attempt.
func (s *Store) Claim(ctx context.Context, c KeyClaim) (Claim, error) {
	home, key, err := s.locate(c.Key)
	if err != nil {
		return Claim{}, err
	}
	a := s.newAttempt(home, key, releaseKeyScript)
	a.id, a.lease, a.ttl, a.keepDoubt = c.ID, c.Lease, c.TTL, c.RetryUnknown
	args := append(append(append(make([]any, 0, 8), a.name, int64(c.ID)), c.args()...), c.Pin)
	result, err := a.begin(ctx, shard.Call{Script: claimScript, Key: key, Args: args, Replicas: c.Replicas})
	if err != nil {
		return Claim{}, err
	}
	claim, err := claimOf(a, result.Reply)
	if claim.Attempt != nil && result.Acks < c.Replicas {
		a.Release(ctx)
		return Claim{}, problem.New(problem.StoreUnavailable, "%d of the %d required replicas of Redis %s confirmed the key; try again", result.Acks, c.Replicas, home)
	}
	return claim, err
}

// KeyStatus is what Show reads.
type KeyStatus struct {
	State   string // running, unknown, done, released or missing.
	ID      redisid.ID
	Expires time.Time
	Reply   string
}

// Show reads a key's record.
func (s *Store) Show(ctx context.Context, key Key) (KeyStatus, error) {
	reply, err := s.runOnKey(ctx, showScript, key)
	if err != nil {
		return KeyStatus{}, err
	}
	return KeyStatus{State: reply.Status(), ID: idOf(reply), Expires: time.UnixMilli(reply.Int(2)).UTC(), Reply: reply.Text(3)}, nil
}

// Forget deletes a key's record, and reports whether there was one.
func (s *Store) Forget(ctx context.Context, key Key) (bool, error) {
	reply, err := s.runOnKey(ctx, forgetScript, key)
	return reply.Status() == "ok", err
}

func (s *Store) runOnKey(ctx context.Context, script *shard.Script, key Key) (shard.Reply, error) {
	home, name, err := s.locate(key)
	if err != nil {
		return nil, err
	}
	result, err := home.Insist(ctx, shard.Call{Script: script, Key: name})
	return result.Reply, err
}
