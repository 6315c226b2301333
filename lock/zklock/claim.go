package zklock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/idgate/idgate/lock"
)

const retryPause = 50 * time.Millisecond

var errGone = fmt.Errorf("%w: ZooKeeper no longer has it", lock.ErrLost)

// claim is one call of Lock, as a lease.Claim.
//
// ZooKeeper cannot delete a node "if it is mine", and a zk.Conn replaces an
// expired session silently, so a late delete could remove the next holder's
// node. The node is therefore created and deleted in one transaction with a
// second one, the proof, whose name no other claim has.
type claim struct {
	*Locker
	node, proof, owner string
	mayExist           bool // A create succeeded, or its reply was lost.
}

func (c *claim) Take(ctx context.Context) (time.Time, error) {
	var failingSince time.Time
	for ctx.Err() == nil {
		sent := time.Now()
		won, changed, err := c.try()
		if won {
			return sent, nil
		}
		var retry <-chan time.Time
		if err == nil {
			failingSince = time.Time{}
		} else {
			if failingSince.IsZero() {
				failingSince = sent
			}
			if !disconnected(err) || time.Since(failingSince) > c.config.SessionTimeout {
				return sent, fmt.Errorf("zklock: acquire under %s: %w", c.config.Root, err)
			}
			retry = time.After(retryPause)
		}
		if err := c.wait(ctx, changed, retry); err != nil {
			return sent, err
		}
	}
	return time.Time{}, ctx.Err()
}

// wait returns when another try is worthwhile. A watch says nothing while the
// server is out of reach, so the state of the connection is checked too.
func (c *claim) wait(ctx context.Context, changed <-chan zk.Event, retry <-chan time.Time) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
			return nil
		case <-retry:
			return nil
		case <-time.After(c.config.SessionTimeout / 2):
			if c.conn.State() != zk.StateHasSession {
				return nil
			}
		}
	}
}

// try creates the nodes, or returns a watch on the node of another holder.
func (c *claim) try() (won bool, changed <-chan zk.Event, err error) {
	for {
		_, err := c.conn.Multi(
			&zk.CreateRequest{Path: c.node, Data: []byte(c.owner), Acl: c.config.ACL, Flags: zk.FlagEphemeral},
			&zk.CreateRequest{Path: c.proof, Acl: c.config.ACL, Flags: zk.FlagEphemeral},
		)
		switch {
		case errors.Is(err, zk.ErrNoNode):
			if err := c.createPath(c.config.Root); err != nil {
				return false, nil, err
			}
		case errors.Is(err, zk.ErrNodeExists):
			owner, _, changed, err := c.conn.GetW(c.node)
			if !errors.Is(err, zk.ErrNoNode) {
				// The node is this claim's own if an earlier reply was lost.
				return string(owner) == c.owner, changed, err
			}
			// The holder has just left, or someone deleted this claim's node alone.
			if err := c.dropProof(); err != nil {
				return false, nil, err
			}
		default:
			// ErrNoServer is only given for a request that was never sent.
			c.mayExist = c.mayExist || !errors.Is(err, zk.ErrNoServer)
			return err == nil, nil, err
		}
	}
}

func (c *claim) createPath(node string) error {
	_, err := c.conn.Create(node, nil, zk.FlagPersistent, c.config.ACL)
	if errors.Is(err, zk.ErrNoNode) && node != "/" {
		if err = c.createPath(path.Dir(node)); err == nil {
			return c.createPath(node)
		}
	}
	return except(err, zk.ErrNodeExists)
}

// Renew starts with a write, which needs a quorum. A server that is cut off
// from the others still answers reads while the session expires elsewhere.
func (c *claim) Renew(context.Context) error {
	var owner []byte
	_, err := c.conn.Set(c.proof, nil, -1)
	if err == nil {
		owner, _, err = c.conn.Get(c.node)
	}
	if err := except(err, zk.ErrNoNode); err != nil {
		return fmt.Errorf("zklock: confirm: %w", err)
	}
	if string(owner) != c.owner {
		return errGone
	}
	return nil
}

// Release tries until ZooKeeper answers or the connection is closed: a session
// that survives an outage would keep a forgotten node for good.
func (c *claim) Release(ctx context.Context) error {
	if !c.mayExist {
		return nil
	}
	// An open connection only passes through StateDisconnected; a closed one stays.
	const looksToCallItClosed = 10
	for looks := 0; ; time.Sleep(retryPause) {
		err := c.remove(ctx)
		if err == nil {
			return nil
		}
		if looks++; c.conn.State() != zk.StateDisconnected {
			looks = 0
		}
		if !disconnected(err) || looks == looksToCallItClosed {
			return fmt.Errorf("zklock: release: %w", err)
		}
	}
}

func (c *claim) remove(ctx context.Context) error {
	err := c.Renew(ctx)
	if err == nil {
		err = c.deleteBoth()
	}
	if errors.Is(err, lock.ErrLost) || errors.Is(err, zk.ErrNoNode) {
		return c.dropProof()
	}
	return err
}

func (c *claim) deleteBoth() error {
	_, err := c.conn.Multi(&zk.DeleteRequest{Path: c.proof, Version: -1}, &zk.DeleteRequest{Path: c.node, Version: -1})
	return err
}

func (c *claim) dropProof() error {
	if !c.mayExist {
		return nil
	}
	return except(c.conn.Delete(c.proof, -1), zk.ErrNoNode)
}

// disconnected reports whether err is one that a zk.Conn mends by reconnecting.
func disconnected(err error) bool {
	var network net.Error
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) ||
		errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved) || errors.As(err, &network)
}

func except(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
