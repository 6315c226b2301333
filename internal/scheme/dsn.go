package scheme

import (
	"errors"

	"github.com/go-sql-driver/mysql"
)

func checkDSN(dsn string) error {
	if config, err := mysql.ParseDSN(dsn); err != nil || config.DBName == "" {
		return errors.New("a ticket DSN looks like user:password@tcp(host:3306)/database")
	}
	return nil
}
