package main

import "net/http"

// payAndRedirect answers the POST with 303 See Other. The browser then shows
// the receipt's address, so a reload repeats that GET and not the payment.
//
// It does nothing about a second POST.
func (s *shop) payAndRedirect(w http.ResponseWriter, r *http.Request) {
	order := orderOf(r)
	if err := s.pay(r.Context(), order); err != nil {
		fail(w, err)
		return
	}
	http.Redirect(w, r, "/orders/"+order.String(), http.StatusSeeOther)
}
