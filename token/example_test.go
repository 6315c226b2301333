package token_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/idgate/idgate/redisid"
	"github.com/idgate/idgate/token"
)

func Example() {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	ids, err := redisid.New([]redis.UniversalClient{redis.NewClient(&redis.Options{Addr: server.Addr()})}, redisid.Config{})
	if err != nil {
		log.Fatal(err)
	}
	tokens, err := token.New(ids, token.Config{})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	t, err := tokens.Issue(ctx, token.Options{Scope: "checkout"})
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		switch id, err := tokens.Consume(ctx, t.Value, "checkout"); {
		case err == nil:
			fmt.Println("write; the ID is the token's:", id == t.ID)
		case errors.Is(err, token.ErrUsed):
			fmt.Println("already used")
		default:
			log.Fatal(err)
		}
	}
	// Output:
	// write; the ID is the token's: true
	// already used
}
