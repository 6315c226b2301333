package lock

import (
	"context"
	"sync"
)

// Local is a [Locker] for the goroutines of one process. It never loses a
// lock, and keeps nothing for a key that nobody holds or waits for. The zero
// value is ready to use, and must not be copied after that.
type Local struct {
	mu   sync.Mutex
	keys map[string]*turnstile
}

type turnstile struct {
	inside chan struct{} // Full while the lock is held.
	users  int           // The holder and the waiters; guarded by Local.mu.
}

// Lock implements [Locker].
func (l *Local) Lock(ctx context.Context, key string) (held context.Context, unlock func() error, err error) {
	if key == "" {
		return nil, nil, ErrEmptyKey
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	gate := l.join(key)
	select {
	case gate.inside <- struct{}{}:
	case <-ctx.Done():
		l.leave(key, gate)
		return nil, nil, ctx.Err()
	}
	held, cancel := context.WithCancel(ctx)
	return held, sync.OnceValue(func() error {
		cancel()
		<-gate.inside
		l.leave(key, gate)
		return nil
	}), nil
}

func (l *Local) join(key string) *turnstile {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keys == nil {
		l.keys = make(map[string]*turnstile)
	}
	gate := l.keys[key]
	if gate == nil {
		gate = &turnstile{inside: make(chan struct{}, 1)}
		l.keys[key] = gate
	}
	gate.users++
	return gate
}

func (l *Local) leave(key string, gate *turnstile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if gate.users--; gate.users == 0 {
		delete(l.keys, key)
	}
	if len(l.keys) == 0 {
		l.keys = nil // A map keeps the room that a burst made it take.
	}
}
