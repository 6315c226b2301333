package bench

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	rounds    = flag.Int("rounds", 11, "interleaved rounds for each figure")
	roundTime = flag.Duration("round", 700*time.Millisecond, "about how long each side runs in a round")
)

// round is one timed run.
type round struct {
	ops       int
	took      time.Duration
	latencies []time.Duration
}

func (r round) rate() float64 { return float64(r.ops) / r.took.Seconds() }

// work runs about n operations and then, outside the timing, checks them.
type work func(n int) round

// side is a work's figures over all rounds.
type side struct {
	work      work
	n         int
	rates     []float64
	latencies []time.Duration
}

// warm runs the work in growing amounts, and sizes its rounds from the last.
func warm(w work) *side {
	w(1) // Waits out a takeover.
	for n := 128; ; n *= 2 {
		if r := w(n); r.took > *roundTime/3 {
			return &side{work: w, n: int(r.rate() * roundTime.Seconds())}
		}
	}
}

func (s *side) run() float64 {
	r := s.work(s.n)
	s.rates, s.latencies = append(s.rates, r.rate()), append(s.latencies, r.latencies...)
	return r.rate()
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

func short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit)
}

func (s *side) String() string {
	return fmt.Sprintf("%.0f/s, p50 %v, p99 %v", quantile(s.rates, .5), short(quantile(s.latencies, .5)), short(quantile(s.latencies, .99)))
}

// compare reports the median ratio of ours to theirs. The two take turns, and
// swap their order in each round, so that a drifting machine favours neither.
func compare(b *testing.B, ours, theirs work) {
	a, z := warm(ours), warm(theirs)
	ratios := make([]float64, *rounds)
	for i := range ratios {
		if i%2 == 0 {
			ratios[i] = a.run()
			ratios[i] /= z.run()
		} else {
			ratios[i] = 1 / z.run()
			ratios[i] *= a.run()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(quantile(ratios, .5), "ratio")
	b.Logf("ratios %.3g to %.3g; %v; against %v", slices.Min(ratios), slices.Max(ratios), a, z)
}

// checkDistinct returns an error unless there are at least as many numbers as
// wanted, all different.
func checkDistinct[T ~int64](numbers []T, least int) error {
	slices.Sort(numbers)
	if distinct := len(slices.Compact(numbers)); distinct < len(numbers) || distinct < least {
		return fmt.Errorf("%d of %d numbers are distinct, and at least %d were wanted", distinct, len(numbers), least)
	}
	return nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheckDistinct(t *testing.T) {
	for text, good := range map[string]bool{`{"ids":["2","1"]}`: true, `{"id":"1"}{"id":"2"}{"id":"1"}`: false, `{"id":"1"}{"status":"ok"}`: false} {
		if err := checkDistinct(quotedNumbers([]byte(text)), 2); (err == nil) != good {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
