package ginguard

import (
	"bufio"
	"cmp"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"
)

// writer gives the guard's ResponseWriter Gin's manners: a status counts only
// once something is written.
type writer struct {
	gin.ResponseWriter // For Header and Pusher.

	to           http.ResponseWriter
	status, size int
}

func (w *writer) WriteHeader(status int) {
	switch {
	case w.Written() || status <= 0:
	case status < 200 && status != http.StatusSwitchingProtocols: // Gin cannot send these.
	default:
		w.status = status
	}
}

func (w *writer) WriteHeaderNow() {
	if !w.Written() {
		w.size = 0
		w.to.WriteHeader(w.Status())
	}
}

func (w *writer) Write(data []byte) (int, error) {
	w.WriteHeaderNow()
	n, err := w.to.Write(data)
	w.size += n
	return n, err
}

func (w *writer) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func (w *writer) Status() int   { return cmp.Or(w.status, w.ResponseWriter.Status()) }
func (w *writer) Size() int     { return w.size }
func (w *writer) Written() bool { return w.size >= 0 }

func (w *writer) Unwrap() http.ResponseWriter { return w.to }

func (w *writer) Flush() {
	w.WriteHeaderNow()
	_ = http.NewResponseController(w.to).Flush() // The next Write reports a client that left.
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.size = max(w.size, 0)
	return http.NewResponseController(w.to).Hijack()
}

// CloseNotify never fires, so that c.Stream finishes a reply whose client left.
func (w *writer) CloseNotify() <-chan bool { return nil }
