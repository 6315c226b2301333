package main

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"

	"github.com/idgate/idgate/guard"
	"github.com/idgate/idgate/redisid"
)

// uniqueKey makes the Idempotency-Id the primary key of the charge.
//
// The guard only observes here: it gives every repeat the same ID and stops
// none, so that the database is seen to work alone. In a real shop leave
// Observe off, and have both.
func (s *shop) uniqueKey() (http.Handler, error) {
	g, err := guard.New(s.tokens, guard.Config{Observe: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	return g.Wrap(payment(s.payUnderID)), nil
}

func (s *shop) payUnderID(ctx context.Context, order redisid.ID) (charged bool, err error) {
	id := guard.ID(ctx) // Behind the proxy, read the Idempotency-Id header.
	if id == 0 {
		return false, refusal{http.StatusBadRequest, "this payment got no Idempotency-Id; it needs a valid Idempotency-Key, and Redis"}
	}
	if err := s.checkCard(ctx); err != nil {
		return false, err
	}
	err = s.inTransaction(ctx, func(tx *sql.Tx) error { return insertCharge(ctx, tx, id, order) })
	if err == nil {
		return true, nil
	}

	// Each driver has its own error for a duplicate, so look for the row.
	var first redisid.ID
	if s.db.QueryRowContext(ctx, "SELECT order_id FROM shop_charges WHERE id = ?", id).Scan(&first) != nil {
		return false, err
	}
	if first != order {
		return false, refusal{http.StatusUnprocessableEntity, "this Idempotency-Key paid for another order"}
	}
	return false, nil
}
