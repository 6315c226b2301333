package fault

import (
	"fmt"
	"slices"
	"testing"
)

func TestClusterSpreadsRecordsAndFailsOver(t *testing.T) {
	begin(t)
	c := site{}.startCluster(t)
	d, a, b := deploy(t, shards(c.url)...)
	l := d.load(a, b)
	tokens := a.tokens(150)
	for i := range 150 {
		a.verdict(a.write, fmt.Sprint("order-", i))
	}
	for _, n := range c.primaries {
		for _, pattern := range []string{"idgate:t:*", "idgate:k:*"} {
			if count := len(n.keys(pattern)); count < 20 {
				t.Errorf("a primary has %d records %s, of 150 or more", count, pattern)
			}
		}
	}
	moved, stayed := c.primaries[0].holding(tokens)

	c.replica.catchUp(c.primaries[0])
	c.replica.do("CLUSTER", "FAILOVER")
	c.primaries[0].await("role:slave", "INFO", "replication")
	b.spendAll(moved, "token_stale")
	b.spendAll(stayed, "")
	l.advance()

	// And back, unplanned, to a replica that has missed the spends.
	c.primaries[0], c.replica = c.replica, c.primaries[0]
	c.awaitRoles()
	tokens = a.tokens(60)
	moved, stayed = c.primaries[0].holding(tokens)
	c.replica.lag(c.primaries[0])
	a.spendAll(tokens, "")
	c.primaries[0].Kill()
	thaw(t, c.replica.Process)
	c.detect()
	b.spendAll(moved, "token_stale")
	b.spendAll(stayed, "token_used")
	l.finish()
}

// holding parts tokens into those whose records n has, and the rest.
func (n *node) holding(tokens []string) (here, elsewhere []string) {
	records := n.keys("idgate:t:*")
	for _, token := range tokens {
		if slices.Contains(records, recordOfToken(token)) {
			here = append(here, token)
		} else {
			elsewhere = append(elsewhere, token)
		}
	}
	if len(here) == 0 || len(elsewhere) == 0 {
		n.t.Fatalf("one node has %d of %d tokens", len(here), len(tokens))
	}
	return here, elsewhere
}

// migrate moves the hash slots of some Redis keys, and calls midway when their
// data has moved and the slots have not.
func (c *cluster) migrate(from, to *node, keys []string, midway func()) {
	source, target := from.do("CLUSTER", "MYID"), to.do("CLUSTER", "MYID")
	slots := map[string]bool{}
	for _, key := range keys {
		slots[from.do("CLUSTER", "KEYSLOT", key)] = true
	}
	for slot := range slots {
		to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", source)
		from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", target)
		inSlot, err := from.admin.Do(from.t.Context(), "CLUSTER", "GETKEYSINSLOT", slot, 1000).StringSlice()
		must(from.t, err)
		from.do(append([]string{"MIGRATE", "127.0.0.1", to.port(), "", "0", "60000", "KEYS"}, inSlot...)...)
	}
	midway()
	for slot := range slots {
		for _, n := range append([]*node{to, from}, c.primaries...) {
			n.do("CLUSTER", "SETSLOT", slot, "NODE", target)
		}
	}
}

func TestClusterResharding(t *testing.T) {
	begin(t)
	c := site{}.startCluster(t)
	d, a, b := deploy(t, shards(c.url)...)
	l := d.load(a, b).withKeys()
	from, to := c.primaries[0], c.primaries[1]
	key := from.ownKey()
	a.verdict(a.write, key)
	moved, stayed := from.holding(a.tokens(60))
	records := []string{stateKey, recordOfKey(key)}
	for _, token := range moved {
		records = append(records, recordOfToken(token))
	}
	a.spendAll(moved[:1], "")

	served := func() {
		l.advance()
		b.spendAll(moved[:1], "token_used")
		b.spendAll(moved[1:], "token_stale")
		if again := b.verdict(b.write, key); !again.replayed {
			t.Errorf("got %v, want a replay", again)
		}
	}
	c.migrate(from, to, records, served)
	served()
	b.spendAll(stayed, "")
	l.finish()
}

// ownKey returns an Idempotency-Key whose record, and that of "earlier-" and
// the key, would be on n.
func (n *node) ownKey() string {
	for i := 0; ; i++ {
		key := fmt.Sprint("order-", i)
		_, err := n.try("EXISTS", recordOfKey(key))
		if _, earlier := n.try("EXISTS", recordOfKey("earlier-"+key)); err == nil && earlier == nil {
			return key
		}
	}
}

func TestClusterFailoverWithWaitReplicas(t *testing.T) {
	begin(t)
	c := site{}.startCluster(t)
	_, a, b := deploy(t, append(shards(c.url), "--wait-replicas", "1")...)
	// The replica of another primary confirms nothing.
	a.refuses(func() call { return a.write(c.primaries[1].ownKey()) }, "store_unavailable", "0 of the 1 required replicas")

	first, second := loseClaim(t, a, b, c.primaries[0].ownKey(), c.primaries[0], c.replica, c.detect)
	if first.code != "store_unavailable" || !second.ok() || second.replayed {
		t.Errorf("want a 503 and then the only run, got\n%v\n%v", first, second)
	}
}
