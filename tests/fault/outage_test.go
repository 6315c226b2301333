package fault

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestOneShardKilledAndOneFrozen(t *testing.T) {
	begin(t)
	servers := []*node{startNode(t), startNode(t), startNode(t)}
	d, a, b := deploy(t, shards(servers[0].URL(), servers[1].URL(), servers[2].URL())...)
	l := d.load(a, b)
	backAtHome := func() {
		for _, g := range d.gateways {
			for slot := range servers {
				g.awaitSlot(3+slot, slot)
			}
			g.awaitSlot(free, 0)
		}
	}
	backAtHome()

	// Slot 0 is the home of free IDs, and slot 1 that of the busy partition.
	began := time.Now()
	for _, victims := range [][2]*node{{servers[0], servers[1]}, {servers[1], servers[0]}} {
		killed, frozen := victims[0], victims[1]
		killed.Kill()
		freeze(t, frozen.Process)
		l.advance()
		l.advance()
		killed.restart()
		thaw(t, frozen.Process)
		backAtHome()
	}
	l.finish()
	d.wantAvailable(since(began))
}

// awaitSlot waits until a series' IDs come from the shard in a slot.
func (g *gateway) awaitSlot(partition, slot int) {
	g.of.t.Helper()
	g.until("", func() call {
		c := g.ids(partition, 1)
		if c.ok() && slotOf(c.ids[0]) != slot {
			c.status = 0
		}
		return c
	})
}

func TestGatewayStartsWhileShardsAreAway(t *testing.T) {
	begin(t)
	down, frozen, up := site{}.prepare(t), startNode(t), startNode(t)
	freeze(t, frozen.Process)
	d, a, b := deploy(t, shards(down.URL(), frozen.URL(), up.URL())...)
	l := d.load(a, b)
	a.logs("connection refused")
	a.refuses(func() call { return a.write("order-1") }, "store_unavailable", "shard 0")

	thaw(t, frozen.Process)
	a.awaitSlot(free, 1)
	down.restart()
	a.awaitSlot(free, 0)
	a.logs("shard is back")
	l.finish()
}

func TestOnlyShardKilled(t *testing.T) {
	begin(t)
	server := startNode(t)
	testOnlyShard(t, server, "connection refused", func() { server.Kill() }, server.restart)
}

func TestOnlyShardFrozen(t *testing.T) {
	begin(t)
	server := startNode(t)
	testOnlyShard(t, server, "no reply within 400ms", func() { freeze(t, server.Process) }, func() { thaw(t, server.Process) })
}

func testOnlyShard(t *testing.T, server *node, cause string, leave, comeBack func()) {
	d, a, b := deploy(t, shards(server.URL())...)
	l := d.load(a, b)
	token := a.tokens(1)[0]

	leave()
	left := time.Now()
	requests := []func() call{a.id, a.issue, func() call { return a.spend(token) }, func() call { return a.write("order-1") }}
	for _, request := range requests {
		a.refuses(request, "store_unavailable", cause)
	}
	if ready, alive := a.get("/readyz"), a.get("/healthz"); ready.status != http.StatusServiceUnavailable || !alive.ok() {
		t.Errorf("/readyz: %v; /healthz: %v", ready, alive)
	}
	wantFlatMemory(t, a, requests)
	away := since(left)

	comeBack()
	returned := time.Now()
	for _, g := range d.gateways {
		g.until("", g.id)
		g.until("", g.issue)
	}
	recovery := since(returned)
	a.until("", func() call { return a.get("/readyz") })
	l.finish()

	machine := seenStalls()
	var longest time.Duration
	for _, c := range d.snapshot().within(away) {
		if c.end.After(away.end) {
			continue
		}
		longest = max(longest, c.length())
		// A write may send its script twice, after waiting for a probe.
		if c.status != http.StatusServiceUnavailable || machine.net(c.span) > 1500*time.Millisecond {
			t.Fatalf("want a prompt 503, got %v", c)
		}
	}
	t.Logf("slowest 503: %v; service returned after %v (the machine stalled for %v of that)", longest, recovery.length(), machine.during(recovery))
	if machine.net(recovery) > 3*time.Second {
		t.Errorf("service returned %v after Redis did", recovery.length())
	}
}

// wantFlatMemory compares the heap and the goroutines before and after 8,000 refusals.
func wantFlatMemory(t *testing.T, g *gateway, requests []func() call) {
	refuse := func(each int) (heapGoal, goroutines float64) {
		var wg sync.WaitGroup
		for _, request := range requests {
			wg.Go(func() {
				for range each {
					request()
				}
			})
		}
		wg.Wait()
		metrics := g.get("/metrics").body
		return gauge(t, metrics, "go_memstats_next_gc_bytes"), gauge(t, metrics, "go_goroutines")
	}
	heap, goroutines := refuse(500)
	laterHeap, laterGoroutines := refuse(2000)
	report := t.Logf
	if laterHeap > heap+4<<20 || laterGoroutines > goroutines+50 {
		report = t.Errorf
	}
	report("heap goal %.1f MiB, then %.1f; goroutines %.0f, then %.0f", heap/(1<<20), laterHeap/(1<<20), goroutines, laterGoroutines)
}

func gauge(t *testing.T, metrics, name string) float64 {
	line := regexp.MustCompile(`(?m)^` + name + ` .*`).FindString(metrics)
	value, err := strconv.ParseFloat(strings.TrimPrefix(line, name+" "), 64)
	must(t, err)
	return value
}

func TestMemoryFull(t *testing.T) {
	begin(t)
	server := startNode(t)
	d, a, b := deploy(t, shards(server.URL())...)
	l := d.load(a, b).withKeys()
	tokens := a.tokens(10)
	a.verdict(a.write, "stored")

	server.do("CONFIG", "SET", "maxmemory", "1")
	a.refuses(a.issue, "store_unavailable", "memory is full")
	a.refuses(func() call { return a.write("new") }, "store_unavailable", "memory is full")
	a.until("", func() call { return a.ids(100, 1000) })
	a.spendAll(tokens, "")
	b.spendAll(tokens, "token_used")
	if again := b.verdict(b.write, "stored"); !again.replayed {
		t.Errorf("got %v, want a replay", again)
	}
	wantDoctor(t, 1, shards(server.URL()), "FAIL +memory +full")

	server.do("CONFIG", "SET", "maxmemory", "0")
	l.finish()
}

func TestInfoDenied(t *testing.T) {
	begin(t)
	server := startNode(t)
	d, a, b := deploy(t, shards(server.URL())...)
	l := d.load(a, b)
	tokens := a.tokens(5)

	server.do("ACL", "SETUSER", "default", "-info")
	for _, request := range []func() call{a.id, a.issue, func() call { return a.spend(tokens[0]) }} {
		a.refuses(request, "store_unavailable", "+info")
	}
	wantDoctor(t, 1, shards(server.URL()), `FAIL +acl .*\+info`)

	server.do("ACL", "SETUSER", "default", "+info")
	b.spendAll(tokens, "")
	l.finish()
}
