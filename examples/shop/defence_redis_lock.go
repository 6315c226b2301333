package main

import (
	"net/http"

	"github.com/idgate/idgate/lock/redislock"
)

// redisLock is the process lock with its locker replaced: it excludes every
// process that shares the Redis.
//
// The database knows nothing of the lock. A holder that stalls past its lease,
// or a failover that forgets the key, can let a second charge in.
func (s *shop) redisLock() (http.Handler, error) {
	locker, err := redislock.New(s.store, redislock.Config{Namespace: namespace})
	if err != nil {
		return nil, err
	}
	return s.payUnder(locker), nil // See defence_process_lock.go.
}
