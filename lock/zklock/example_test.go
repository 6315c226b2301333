package zklock_test

import (
	"context"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/idgate/idgate/lock/zklock"
)

func Example() {
	const session = 10 * time.Second
	conn, _, err := zk.Connect([]string{"127.0.0.1:2181"}, session)
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	locker, err := zklock.New(conn, zklock.Config{SessionTimeout: session})
	if err != nil {
		panic(err)
	}
	held, unlock, err := locker.Lock(context.Background(), "order:1001")
	if err != nil {
		panic(err)
	}
	fmt.Println("still held:", held.Err() == nil) // Pass held to the work.
	if err := unlock(); err != nil {
		fmt.Println(err)
	}
}
