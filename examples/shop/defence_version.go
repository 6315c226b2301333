package main

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/idgate/idgate/redisid"
)

// payIfUnchanged holds no lock during the card check. It charges only if the
// order still has the version that it read, which is true for one click.
//
// Every click does the work before the UPDATE, so that must be safe to repeat.
func (s *shop) payIfUnchanged(ctx context.Context, order redisid.ID) (charged bool, err error) {
	var paid bool
	var version int
	err = s.db.QueryRowContext(ctx, "SELECT paid, version FROM shop_orders WHERE id = ?", order).Scan(&paid, &version)
	if err != nil || paid {
		return false, err
	}
	if err := s.checkCard(ctx); err != nil {
		return false, err
	}
	return true, s.inTransaction(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, "UPDATE shop_orders SET version = version + 1 WHERE id = ? AND version = ?", order, version)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		if err != nil {
			return err
		}
		if rows == 0 {
			return refusal{http.StatusConflict, "another request changed the order first"}
		}
		return s.charge(ctx, tx, order)
	})
}
