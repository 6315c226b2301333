package fault

import (
	"strings"
	"testing"
	"time"
)

func TestCheckers(t *testing.T) {
	origin := time.UnixMilli(1_800_000_000_000)
	between := func(from, to int) span {
		return span{origin.Add(time.Duration(from) * time.Millisecond), origin.Add(time.Duration(to) * time.Millisecond)}
	}
	id := func(ms, partition, seq int64) int64 { return (origin.UnixMilli()+ms)<<22 | partition<<10 | seq }
	got := func(gateway, from, to int, ids ...int64) call {
		return call{kind: getIDs, status: 200, partition: free, gateway: gateway, span: between(from, to), clock: between(from, to), ids: ids}
	}
	pinned := func(partition int, c call) call { c.partition = partition; return c }
	wrote := func(of kind, subject string, status, run int) call {
		return call{kind: of, subject: subject, status: status, run: run}
	}
	available := func(machine ...span) func(history) error {
		return func(h history) error { _, err := checkAvailable(h, machine); return err }
	}
	low, high, otherShard := id(0, 0, 1), id(1, 0, 1), id(0, 0, 128)
	refused := call{kind: issueToken, status: 503, span: between(0, 10)}
	replay := call{kind: keyWrite, subject: "k", status: 201, run: 1, replayed: true}
	loaded := history{got(0, 0, 1, make([]int64, leastIDs)...), got(1, 0, 1, low)}
	for range leastTokens {
		loaded = append(loaded, wrote(tokenWrite, "t", 201, 1))
	}

	for _, c := range []struct {
		name    string
		check   func(history) error
		history history
		want    string // Part of the error, or "" for none.
	}{
		{"distinct IDs", checkUnique, history{got(0, 0, 1, low), got(1, 0, 1, high)}, ""},
		{"a repeat across gateways", checkUnique, history{got(0, 0, 1, low, high), got(1, 0, 1, high)}, "1 repeats"},
		{"a step back in one reply", checkOrder, history{got(0, 0, 1, high, low)}, "out of order"},
		{"a step back in a gateway", checkOrder, history{got(0, 0, 1, high), got(0, 2, 3, otherShard)}, "out of order"},
		{"a step back on a shard", checkOrder, history{got(1, 2, 3, low), got(0, 0, 1, high)}, "out of order"},
		{"a step back behind a slow call", checkOrder, history{got(0, 0, 9, id(2, 0, 1)), got(0, 1, 2, high), got(0, 3, 4, low)}, "out of order"},
		{"overlapping calls", checkOrder, history{got(0, 0, 2, high), got(0, 1, 3, low)}, ""},
		{"gateways on different shards", checkOrder, history{got(0, 0, 1, high), got(1, 2, 3, otherShard)}, ""},
		{"different series", checkOrder, history{got(0, 0, 1, high), pinned(0, got(0, 2, 3, low))}, ""},
		{"the wrong partition", checkOrder, history{pinned(7, got(0, 0, 1, low))}, "not in partition"},
		{"times at the limit", checkTime, history{got(0, 0, 1, id(-500, 0, 0), id(501, 0, 0))}, ""},
		{"a time too late", checkTime, history{got(0, 0, 1, id(502, 0, 0))}, "off its gateway's clock"},
		{"a time too early", checkTime, history{got(0, 0, 1, id(-501, 0, 0))}, "off its gateway's clock"},
		{"an error", available(), history{refused}, "an error"},
		{"an error after a short stall", available(between(-100, 0)), history{refused}, "an error"},
		{"an error after a long stall", available(between(-500, 0)), history{refused}, ""},
		{"a long wait", available(between(-900, 50)), history{got(0, 0, 1100, low)}, "over a second"},
		{"a long wait in a stall", available(between(100, 300)), history{got(0, 0, 1100, low)}, ""},
		{"a token used once", checkTokens, history{wrote(tokenWrite, "t", 201, 1), wrote(tokenWrite, "t", 409, 0)}, ""},
		{"a token used twice", checkTokens, history{wrote(tokenWrite, "t", 201, 1), wrote(tokenWrite, "t", 201, 2)}, "ran twice"},
		{"a key replayed", checkKeys, history{wrote(keyWrite, "k", 201, 1), replay}, ""},
		{"a key run twice", checkKeys, history{wrote(keyWrite, "k", 201, 1), wrote(keyWrite, "k", 201, 2)}, "ran twice"},
		{"a refused write that ran", checkRefusals, history{wrote(keyWrite, "k", 503, 0), wrote(keyWrite, "l", 201, 2)}, "had not run"},
		{"an unanswered write that ran", checkRefusals, history{wrote(keyWrite, "k", 0, 0), wrote(keyWrite, "l", 201, 2)}, ""},
		{"enough load", checkLoad, loaded, ""},
		{"no load", checkLoad, nil, "too little"},
		{"too few tokens", checkLoad, loaded[:len(loaded)-1], "too little"},
		{"one gateway", checkLoad, append(history{loaded[0]}, loaded[2:]...), "too little"},
	} {
		if err := c.check(c.history); (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
