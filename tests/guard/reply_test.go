package guard_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/idgate/idgate/guard"
)

func TestReplayIsFaithful(t *testing.T) {
	var binary, zipped bytes.Buffer
	for i := range 70000 {
		binary.WriteByte(byte(i * 7))
	}
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(binary.Bytes()) // A Buffer takes every write.
	zipper.Close()
	kept := http.Header{
		"Location":     {"/orders/1?a=b,c"},
		"Link":         {"</a>; rel=next", "</b>; rel=prev, </c>; rel=up"},
		"Expires":      {"Thu, 01 Dec 2033 16:00:00 GMT"},
		"X-Empty":      {""},
		"Content-Type": {"application/octet-stream"},
	}
	onEachFront(t, setup{backend: func(_ *site, w http.ResponseWriter, r *http.Request) {
		for name, values := range kept {
			w.Header()[name] = values
		}
		w.Header().Set("Set-Cookie", "session=secret")
		w.Header().Set("Keep-Alive", "timeout=5")
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(zipped.Bytes())
		case "/binary":
			w.Header().Set("Content-Length", strconv.Itoa(binary.Len()))
			_, _ = w.Write(binary.Bytes())
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}}, func(s *site) {
		for path, body := range map[string]string{"/gzip": zipped.String(), "/binary": binary.String(), "/empty": ""} {
			first := s.post(path, "", keyHeader, path, "Accept-Encoding", "gzip")
			equal(s, "the body", first.body, body)
			equal(s, "the first Set-Cookie", first.header.Get("Set-Cookie"), "session=secret")
			again := s.post(path, "", keyHeader, path, "Accept-Encoding", "gzip").replays(first)
			for name, values := range kept {
				if !slices.Equal(again.header[name], values) {
					s.Errorf("%s is %q, want %q", name, again.header[name], values)
				}
			}
			equal(s, "whether it is gzip", again.header.Get("Content-Encoding") == "gzip", path == "/gzip")
			equal(s, "Set-Cookie and Keep-Alive", again.header.Get("Set-Cookie")+again.header.Get("Keep-Alive"), "")
		}
		s.wantRuns(3)
	})
}

func TestNoContentTypeIsInvented(t *testing.T) {
	onEachFront(t, setup{backend: func(_ *site, w http.ResponseWriter, _ *http.Request) {
		w.Header()[contentType] = nil
		_, _ = io.WriteString(w, "<html><script>a user's text</script>")
	}}, func(s *site) {
		for _, r := range []reply{s.call("GET", "/file", "").fresh(200), s.order("k").fresh(200), s.order("k").want(200, "", "true")} {
			equal(s, "the number of Content-Type headers", len(r.header[contentType]), 0)
		}
	})
}

func TestInterimReplyIsNotTheFinalOne(t *testing.T) {
	onEachFront(t, setup{backend: func(_ *site, w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		created(w, r)
	}}, func(s *site) {
		first := s.order("k", "Expect", "100-continue").fresh(201)
		equal(s, "the ID", first.id(), s.last().Header.Get(idHeader))
		s.order("k").replays(first)
		s.wantRuns(1)
	})
}

func TestCutReplyIsNotReplayed(t *testing.T) {
	onEachFront(t, setup{backend: func(_ *site, w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "declared") {
			w.Header().Set("Content-Length", "100")
		}
		_, _ = io.WriteString(w, "half")
		if strings.Contains(r.URL.Path, "flushed") {
			w.(http.Flusher).Flush()
		}
		if strings.Contains(r.URL.Path, "aborted") {
			panic(http.ErrAbortHandler)
		}
	}}, func(s *site) {
		for i, path := range []string{"/declared", "/declared-flushed", "/aborted", "/flushed-aborted", "/declared-flushed-aborted"} {
			first := s.post(path, "", keyHeader, path)
			// Gin's Recovery ends a chunked reply cleanly, with or without a guard.
			if first.err == nil && first.status == 200 && (s.front != viaGin || path != "/flushed-aborted") {
				s.Errorf("%s: the cut reply %q looks whole", path, first.body)
			}
			s.settled(func() reply { return s.post(path, "", keyHeader, path) }).refused(409, "outcome_unknown")
			s.wantRuns(i + 1)
		}
	})
}

func TestOversizedReplyIsSentButNotReplayed(t *testing.T) {
	const limit = 10000
	onEachFront(t, setup{Config: guard.Config{MaxStoredResponse: limit}, backend: func(_ *site, w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		if r.FormValue("declare") == "true" {
			w.Header().Set("Content-Length", r.FormValue("size"))
		}
		for piece := range slices.Chunk(bytes.Repeat([]byte("x"), size), 3000) {
			_, _ = w.Write(piece)
		}
	}}, func(s *site) {
		for _, size := range []int{limit, limit + 1, 20 * limit} {
			for _, declare := range []string{"true", "false"} {
				path := "/report?declare=" + declare + "&size=" + strconv.Itoa(size)
				first := s.post(path, "", keyHeader, path).fresh(200)
				equal(s, "the length", len(first.body), size)
				if again := s.post(path, "", keyHeader, path); size == limit {
					again.replays(first)
				} else {
					equal(s, "the ID", again.refused(409, "response_not_stored").id(), first.id())
				}
			}
		}
		s.wantRuns(6)
	})
}

func TestServerSentEventsAreNotBuffered(t *testing.T) {
	onEachFront(t, setup{backend: func(s *site, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(contentType, "text/event-stream")
		_, _ = io.WriteString(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-s.gate
		_, _ = io.WriteString(w, "data: 2\n\n")
	}}, func(s *site) {
		var streams []io.Reader
		for _, method := range []string{"GET", "POST"} {
			_, from := s.dial("%s /events HTTP/1.1\nHost: shop\nIdempotency-Key: k\n\n", method)
			response, err := http.ReadResponse(from, nil)
			s.must(err)
			_, err = io.ReadFull(response.Body, make([]byte, len("data: 1\n\n")))
			s.must(err)
			streams = append(streams, response.Body)
		}
		s.open()
		for _, stream := range streams {
			rest, err := io.ReadAll(stream)
			s.must(err)
			equal(s, "the rest", string(rest), "data: 2\n\n")
		}
		equal(s, "the replay", s.post("/events", "", keyHeader, "k").want(200, "", "true").body, "data: 1\n\ndata: 2\n\n")
		s.wantRuns(2)
	})
}

func TestWebSocket(t *testing.T) {
	onEachFront(t, setup{
		Config: routes(guard.Rule{Match: "GET /guarded", Require: "key"}),
		flags:  []string{"--cors-origin", "https://shop.example", "--access-log"},
		backend: func(_ *site, w http.ResponseWriter, _ *http.Request) {
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if err != nil {
				panic(err)
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		},
	}, func(s *site) {
		for _, path := range []string{"/chat", "/guarded"} {
			conn, from := s.dial("GET %s HTTP/1.1\nHost: shop\nConnection: Upgrade\nUpgrade: websocket\nIdempotency-Key: k\n\n", path)
			s.receive(from).fresh(101)
			for _, message := range []string{"ping\n", "\x00\xff\n"} {
				_, err := io.WriteString(conn, message)
				s.must(err)
				echo, err := from.ReadString('\n')
				s.must(err)
				equal(s, "the echo", echo, message)
			}
			conn.Close()
		}
		s.settled(func() reply { return s.call("GET", "/guarded", "", keyHeader, "k") }).refused(409, "response_not_stored")
		s.wantRuns(2)
	})
}
