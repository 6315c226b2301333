package main

import (
	"context"
	"database/sql"

	"github.com/idgate/idgate/redisid"
)

const price = 200

// The same SQL serves SQLite and MariaDB. A charge is a row: order_id is left
// without a unique key, which would be a defence for every route at once.
var schema = []string{
	`CREATE TABLE IF NOT EXISTS shop_orders (
		id      BIGINT PRIMARY KEY,
		paid    BOOLEAN NOT NULL DEFAULT FALSE,
		version INTEGER NOT NULL DEFAULT 0
	)`,
	`CREATE TABLE IF NOT EXISTS shop_charges (
		id       BIGINT PRIMARY KEY,
		order_id BIGINT NOT NULL,
		amount   INTEGER NOT NULL
	)`,
}

// receipt is an order and what the shopper was charged for it.
type receipt struct {
	Order   redisid.ID `json:"order"`
	Price   int        `json:"price"`
	Charges int        `json:"charges"`
	Total   int        `json:"total"`
}

func (s *shop) newOrder(ctx context.Context) (receipt, error) {
	order, err := s.ids.Next(ctx)
	if err == nil {
		_, err = s.db.ExecContext(ctx, "INSERT INTO shop_orders (id) VALUES (?)", order)
	}
	return receipt{Order: order, Price: price}, err
}

func (s *shop) receipt(ctx context.Context, order redisid.ID) (receipt, error) {
	r := receipt{Order: order, Price: price}
	err := s.db.QueryRowContext(ctx, "SELECT COUNT(*), COALESCE(SUM(amount), 0) FROM shop_charges WHERE order_id = ?", order).
		Scan(&r.Charges, &r.Total)
	return r, err
}

func (s *shop) isPaid(ctx context.Context, order redisid.ID) (paid bool, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT paid FROM shop_orders WHERE id = ?", order).Scan(&paid)
	return paid, err
}

// pay checks the card and charges it, whether or not the order is paid.
func (s *shop) pay(ctx context.Context, order redisid.ID) error {
	if err := s.checkCard(ctx); err != nil {
		return err
	}
	return s.inTransaction(ctx, func(tx *sql.Tx) error { return s.charge(ctx, tx, order) })
}

// charge takes the price under a new ID.
func (s *shop) charge(ctx context.Context, tx *sql.Tx, order redisid.ID) error {
	id, err := s.ids.Next(ctx)
	if err != nil {
		return err
	}
	return insertCharge(ctx, tx, id, order)
}

func insertCharge(ctx context.Context, tx *sql.Tx, id, order redisid.ID) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO shop_charges (id, order_id, amount) VALUES (?, ?, ?)", id, order, price)
	if err == nil {
		_, err = tx.ExecContext(ctx, "UPDATE shop_orders SET paid = TRUE WHERE id = ?", order)
	}
	return err
}

// inTransaction commits what work did, unless it fails.
func (s *shop) inTransaction(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // Does nothing after a commit.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
