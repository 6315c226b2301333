package main

import (
	"net/http"

	"github.com/idgate/idgate/guard"
	"github.com/idgate/idgate/token"
)

// issueToken is called once, when the checkout is shown. A token that is
// fetched at each click protects nothing.
func (s *shop) issueToken(w http.ResponseWriter, r *http.Request) {
	t, err := s.tokens.Issue(r.Context(), token.Options{})
	reply(w, http.StatusCreated, map[string]string{"token": t.Value}, err)
}

// oneTimeToken wraps the undefended payment. The click that spends the
// Idempotency-Token runs, and the others get 409.
func (s *shop) oneTimeToken() (http.Handler, error) {
	g, err := guard.New(s.tokens, guard.Config{Require: "token"})
	if err != nil {
		return nil, err
	}
	return g.Wrap(payment(s.payEveryTime)), nil
}
