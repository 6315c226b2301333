package main

import (
	"net/http"
	"time"

	"github.com/idgate/idgate/guard"
)

// idempotencyKey wraps the undefended payment. The first click with an
// Idempotency-Key runs, and the others get a copy of its reply.
func (s *shop) idempotencyKey() (http.Handler, error) {
	g, err := guard.New(s.tokens, guard.Config{Rules: []guard.Rule{
		// Without Wait, a click that arrives during the payment gets 409 in_progress.
		{Match: "POST /orders/{order}/pay/key", Require: "key", Wait: 30 * time.Second},
	}})
	if err != nil {
		return nil, err
	}
	return g.Wrap(payment(s.payEveryTime)), nil
}
