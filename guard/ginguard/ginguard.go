// Package ginguard adapts package guard to Gin.
package ginguard

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/idgate/idgate/guard"
	"github.com/idgate/idgate/internal/run"
)

// Middleware guards the handlers that follow it, and aborts the chain when it
// refuses or replays. They get the write's ID from
// guard.ID(c.Request.Context()).
//
// A handler that only calls c.Error, and leaves the reply to middleware further
// out, has no reply to store: its duplicates get outcome_unknown.
func Middleware(g *guard.Guard) gin.HandlerFunc {
	guarded := g.Wrap(http.HandlerFunc(next))
	return func(c *gin.Context) {
		outer, request := c.Writer, c.Request
		// Also after a panic, so that Recovery writes to the client.
		defer func() { c.Writer, c.Request = outer, request }()
		rest := &chain{c: c}
		guarded.ServeHTTP(outer, request.WithContext(context.WithValue(request.Context(), chainKey{}, rest)))
		if !rest.ran {
			c.Abort()
		}
	}
}

// chain is the handlers that follow the middleware.
type chain struct {
	c   *gin.Context
	ran bool
}

type chainKey struct{}

func next(w http.ResponseWriter, r *http.Request) {
	rest := r.Context().Value(chainKey{}).(*chain)
	c := rest.c
	c.Request, rest.ran = r, true
	if _, unguarded := w.(gin.ResponseWriter); unguarded {
		c.Next()
		return
	}
	inner := &writer{ResponseWriter: c.Writer, to: w, size: -1}
	c.Writer = inner
	c.Next()
	if inner.status == 0 && !inner.Written() && len(c.Errors) > 0 {
		run.From(r.Context()).Verdict = run.Unknown
		return
	}
	inner.WriteHeaderNow()
}
