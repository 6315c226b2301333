package main

import (
	"context"

	"github.com/idgate/idgate/redisid"
)

// payEveryTime has no defence: five requests are five charges.
//
// Asking "is it paid?" first would not be enough. Clicks that arrive during
// the card check all hear "no".
func (s *shop) payEveryTime(ctx context.Context, order redisid.ID) (charged bool, err error) {
	return true, s.pay(ctx, order)
}
