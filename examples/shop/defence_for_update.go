package main

import (
	"context"
	"database/sql"

	"github.com/idgate/idgate/redisid"
)

// payForUpdate locks the order's row until the transaction ends. The other
// clicks wait at the SELECT, and then read that the order is paid.
//
// Each waiting click holds a database connection for the whole card check.
func (s *shop) payForUpdate(ctx context.Context, order redisid.ID) (charged bool, err error) {
	var paid bool
	err = s.inTransaction(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, "SELECT paid FROM shop_orders WHERE id = ? FOR UPDATE", order).Scan(&paid)
		if err != nil || paid {
			return err
		}
		if err := s.checkCard(ctx); err != nil {
			return err
		}
		return s.charge(ctx, tx, order)
	})
	return !paid, err
}
