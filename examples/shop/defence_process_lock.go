package main

import (
	"context"

	"github.com/idgate/idgate/lock"
	"github.com/idgate/idgate/redisid"
)

// processLock lets one click at a time into an order, within this process. A
// second process has a lock of its own, and charges again.
func (s *shop) processLock() payment { return s.payUnder(&lock.Local{}) }

// payUnder locks the order, and pays it unless it is paid. A lock without that
// question would only charge the five clicks one after another.
func (s *shop) payUnder(locker lock.Locker) payment {
	return func(ctx context.Context, order redisid.ID) (charged bool, err error) {
		return lock.Once(ctx, locker, "order:"+order.String(),
			func(ctx context.Context) (bool, error) { return s.isPaid(ctx, order) },
			func(ctx context.Context) error { return s.pay(ctx, order) })
	}
}
