package main

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/idgate/idgate/redisid"
)

// The page, and the defences' own source for it to link to.
//
//go:embed web defence_*
var files embed.FS

func (s *shop) routes() (http.Handler, error) {
	mux := http.NewServeMux()
	defences := s.defences()
	for _, d := range defences {
		handler, err := d.handler()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.Title, err)
		}
		mux.Handle("POST /orders/{order}/pay/"+d.Name, s.withOrder(handler))
		mux.Handle("GET /"+d.File, file(d.File))
	}
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		order, err := s.newOrder(r.Context())
		reply(w, http.StatusCreated, order, err)
	})
	mux.Handle("GET /orders/{order}", s.withOrder(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := s.receipt(r.Context(), orderOf(r))
		reply(w, http.StatusOK, order, err)
	})))
	mux.HandleFunc("POST /token", s.issueToken)
	mux.HandleFunc("GET /defences", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, catalogue{Setup: s.setup(), Defences: defences}, nil)
	})
	mux.Handle("GET /{$}", file("web/shop.html"))
	mux.Handle("GET /shop.css", file("web/shop.css"))
	mux.Handle("GET /shop.js", file("web/shop.js"))
	return http.NewCrossOriginProtection().Handler(mux), nil
}

func file(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
		if strings.HasSuffix(name, ".go") {
			// A browser would download text/x-go.
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		}
		http.ServeFileFS(w, r, files, name)
	})
}

type orderKey struct{}

// withOrder answers 404 for an unknown order. It stands outside the defence,
// so that a mistyped address spends no token.
func (s *shop) withOrder(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := redisid.Parse(r.PathValue("order"))
		if err != nil {
			fail(w, refusal{http.StatusBadRequest, "order: " + err.Error()})
			return
		}
		if _, err = s.isPaid(r.Context(), order); errors.Is(err, sql.ErrNoRows) {
			err = refusal{http.StatusNotFound, "no such order"}
		}
		if err != nil {
			fail(w, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), orderKey{}, order)))
	})
}

func orderOf(r *http.Request) redisid.ID { return r.Context().Value(orderKey{}).(redisid.ID) }

// payment is a handler that pays an order, and says whether it charged.
type payment func(ctx context.Context, order redisid.ID) (charged bool, err error)

func (p payment) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	charged, err := p(r.Context(), orderOf(r))
	if charged {
		reply(w, http.StatusCreated, map[string]string{"result": "charged"}, err)
	} else {
		reply(w, http.StatusOK, map[string]string{"result": "already paid"}, err)
	}
}

// refusal is an error that is meant for the client.
type refusal struct {
	status int
	detail string
}

func (r refusal) Error() string { return r.detail }

func fail(w http.ResponseWriter, err error) {
	told, ok := errors.AsType[refusal](err)
	if !ok {
		slog.Error("request failed", "error", err)
		told = refusal{http.StatusInternalServerError, "the shop failed, and its log says why; look at the order before paying again"}
	}
	reply(w, told.status, map[string]string{"detail": told.detail}, nil)
}

// reply sends body as JSON, or the error if there is one.
func reply[T any](w http.ResponseWriter, status int, body T, err error) {
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
