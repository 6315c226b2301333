package redislock_test

import (
	"context"
	"fmt"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/idgate/idgate/lock/redislock"
)

func Example() {
	server, err := miniredis.Run() // In place of your Redis.
	if err != nil {
		panic(err)
	}
	defer server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()

	locker, err := redislock.New(client, redislock.Config{})
	if err != nil {
		panic(err)
	}
	held, unlock, err := locker.Lock(context.Background(), "order:1001")
	if err != nil {
		panic(err)
	}
	fmt.Println(server.Keys(), context.Cause(held))

	server.FlushAll()
	fmt.Println(unlock())
	// Output:
	// [idgate:lock:order:1001] <nil>
	// lock: lost while held: Redis no longer has it
}
