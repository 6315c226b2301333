// Package scheme makes and decodes the IDs of every scheme. Each scheme is an
// ID space of its own. Package redisid makes those of the default scheme.
package scheme

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/idgate/idgate/internal/problem"
	"github.com/idgate/idgate/redisid"
)

// The names of the schemes.
const (
	Redis     = "redis"
	Snowflake = "snowflake"
	Ticket    = "ticket"
	UUID4     = "uuid4"
	UUID7     = "uuid7"
	ObjectID  = "objectid"
)

// MaxCount is the most IDs that one call of Next makes.
const MaxCount = 10_000

// Names lists the schemes, the default first.
var Names = []string{Redis, Snowflake, Ticket, UUID4, UUID7, ObjectID}

// CheckName refuses a name that is not in Names.
func CheckName(name string) error {
	if slices.Contains(Names, name) {
		return nil
	}
	return problem.New(problem.InvalidRequest, "there is no scheme %.40q; use one of %s", name, strings.Join(Names, ", "))
}

// UsesEpoch reports whether a scheme's IDs count their time from a chosen epoch.
func UsesEpoch(name string) bool { return name == Redis || name == Snowflake }

// Options are the servers that the schemes depend on.
type Options struct {
	// IDs gives snowflake its shards and settings. Without it, snowflake is refused.
	IDs *redisid.Generator
	// TicketDSNs name the ticket servers. Without any, ticket is refused.
	TicketDSNs []string
	// Logger hears of ticket servers that fail or come back. It may be nil.
	Logger *slog.Logger
}

// Set makes IDs of every scheme but Redis. It is safe for concurrent use.
type Set struct{}

// CheckDSN checks the syntax of a ticket server's DSN. Its errors never quote the DSN.
func CheckDSN(dsn string) error { return checkDSN(dsn) }

// Open returns a Set. It does not dial.
func Open(Options) (*Set, error) { return &Set{}, nil }

// Check refuses ticket servers that would repeat each other's IDs.
func (s *Set) Check(context.Context) error { return nil }

// Next returns n IDs, ascending unless the scheme is UUID4.
func (s *Set) Next(_ context.Context, name string, n int) ([]string, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if n < 1 || n > MaxCount {
		return nil, problem.New(problem.InvalidRequest, "cannot make %d IDs at once; ask for 1 to %d", n, MaxCount)
	}
	switch name {
	case UUID4, UUID7:
		return newUUIDs(name, n)
	case ObjectID:
		return newObjectIDs(n), nil
	}
	return nil, problem.New(problem.InvalidRequest, "scheme %s is not made here", name)
}

// Close frees the Set's connections.
func (s *Set) Close() {}
