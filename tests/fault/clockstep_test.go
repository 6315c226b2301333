package fault

import (
	"testing"
	"time"
)

// stepWithinSkew steps a clock by 300 ms, twice each way, and wants no caller to notice.
func stepWithinSkew(t *testing.T, c *clock, l *load) {
	began := time.Now()
	for _, offset := range []time.Duration{300 * time.Millisecond, 0, -300 * time.Millisecond, 0} {
		c.set(t, offset)
		l.advance()
	}
	l.wantAvailable(since(began))
}

func TestRedisClockStepped(t *testing.T) {
	begin(t)
	c := newClock(t)
	server := site{env: c.redisEnv(t)}.start(t)
	d, a, b := deploy(t, shards(server.URL())...)
	l := d.load(a, b).withKeys()
	stepWithinSkew(t, c, l)

	loseData(a, b, 100, func() {
		c.set(t, -300*time.Millisecond)
		server.do("DEL", stateKey)
	})
	l.finish()
}

func TestRedisClockAYearAheadAndBack(t *testing.T) {
	begin(t)
	c := newClock(t)
	server := site{env: c.redisEnv(t)}.start(t)
	d, a, b := deploy(t, shards(server.URL())...)
	l := d.load(a, b)

	c.set(t, year)
	a.refuses(a.id, "clock_skew", "ahead of this gateway's")
	wantDoctor(t, 1, shards(server.URL()), "FAIL +clock ")
	// A takeover at the wrong time must not be recorded either.
	server.do("FLUSHALL")
	b.refuses(b.id, "clock_skew", "ahead of this gateway's")
	c.set(t, 0)
	l.advance()

	// A server that has lost its state must not issue the past again.
	c.set(t, -time.Minute)
	server.do("FLUSHALL")
	late := d.start(shards(server.URL())...)
	late.refuses(late.id, "clock_skew", "behind this gateway's")
	c.set(t, 0)
	l.finish()
}

func TestGatewayClockStepped(t *testing.T) {
	begin(t)
	server, c, d := startNode(t), newClock(t), newDeployment(t)
	// When a partition is overloaded, the gateway with the later clock takes all of it.
	d.busyPause = 100 * time.Millisecond
	a, b := d.startOn(c, shards(server.URL())...), d.start(shards(server.URL())...)
	l := d.load(a, b).withKeys()
	stepWithinSkew(t, c, l)

	for _, offset := range []time.Duration{year, -time.Minute} {
		c.set(t, offset)
		a.refuses(a.id, "clock_skew", "clock")
		b.until("", func() call { return b.ids(busyPartition, 1000) })
		c.set(t, 0)
		l.advance()
	}
	l.finish()
}
