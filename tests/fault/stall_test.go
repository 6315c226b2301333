package fault

import (
	"sync"
	"time"
)

// span is a stretch of real time.
type span struct{ start, end time.Time }

func since(start time.Time) span { return span{start, time.Now()} }

func (s span) length() time.Duration { return s.end.Sub(s.start) }

func (s span) overlap(other span) time.Duration {
	return min(s.length(), other.length(), s.end.Sub(other.start), other.end.Sub(s.start))
}

// stalls are the times when this machine kept a runnable goroutine waiting.
// They are taken off every latency, so that a busy machine fails no test.
type stalls []span

func (all stalls) during(s span) (total time.Duration) {
	for _, stall := range all {
		total += max(stall.overlap(s), 0)
	}
	return total
}

func (all stalls) net(s span) time.Duration { return s.length() - all.during(s) }

var control struct {
	sync.Mutex
	stalls stalls
	woke   time.Time
}

const controlTick = 5 * time.Millisecond

func watchStalls() {
	for {
		due := time.Now().Add(controlTick)
		time.Sleep(controlTick)
		late := since(due)
		control.Lock()
		if control.woke = late.end; late.length() > controlTick {
			control.stalls = append(control.stalls, late)
		}
		control.Unlock()
	}
}

// seenStalls waits for the control goroutine, so that a stall which has only
// just ended is among them.
func seenStalls() stalls {
	for asked := time.Now(); ; time.Sleep(controlTick) {
		control.Lock()
		seen, woke := control.stalls, control.woke
		control.Unlock()
		if woke.After(asked) {
			return seen
		}
	}
}
