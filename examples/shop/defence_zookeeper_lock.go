package main

import (
	"net/http"

	"github.com/idgate/idgate/lock/zklock"
)

// zooKeeperLock is the process lock with its locker replaced: it excludes
// every process that shares the ensemble, and outlives a change of leader.
//
// The database knows nothing of the lock. A holder that stalls past its
// session can let a second charge in.
func (s *shop) zooKeeperLock() (http.Handler, error) {
	// zkSession is the timeout that was given to zk.Connect.
	locker, err := zklock.New(s.zk, zklock.Config{Root: "/shop/lock", SessionTimeout: zkSession})
	if err != nil {
		return nil, err
	}
	return s.payUnder(locker), nil // See defence_process_lock.go.
}
