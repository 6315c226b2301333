package lock_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/idgate/idgate/lock"
)

// Five clicks arrive together, and the shopper is charged once.
func ExampleOnce() {
	var (
		locker  lock.Local
		charged int
		clicks  sync.WaitGroup
	)
	isPaid := func(context.Context) (bool, error) { return charged > 0, nil }
	pay := func(context.Context) error {
		charged += 200
		return nil
	}
	for range 5 {
		clicks.Go(func() {
			if _, err := lock.Once(context.Background(), &locker, "order:1001", isPaid, pay); err != nil {
				fmt.Println(err)
			}
		})
	}
	clicks.Wait()
	fmt.Println("charged", charged)
	// Output: charged 200
}
