// Package problem defines idgate's error codes and writes them as RFC 9457
// problem details. A Code is also the sentinel that errors.Is matches.
package problem

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Code is the stable name of a refusal.
type Code string

// The codes. docs/guarding.md says what a client should do about each.
const (
	InvalidRequest      Code = "invalid_request"
	TokenMissing        Code = "token_missing"
	TokenMalformed      Code = "token_malformed"
	KeyMissing          Code = "key_missing"
	KeyMalformed        Code = "key_malformed"
	Unauthorized        Code = "unauthorized"
	TokenScope          Code = "token_scope"
	NotFound            Code = "not_found"
	MethodNotAllowed    Code = "method_not_allowed"
	TokenUsed           Code = "token_used"
	CallerMismatch      Code = "caller_mismatch"
	InProgress          Code = "in_progress"
	OutcomeUnknown      Code = "outcome_unknown"
	ResponseNotStored   Code = "response_not_stored"
	TokenExpired        Code = "token_expired"
	TokenStale          Code = "token_stale"
	BodyTooLarge        Code = "body_too_large"
	KeyReused           Code = "key_reused"
	RateLimited         Code = "rate_limited"
	UpstreamUnreachable Code = "upstream_unreachable"
	UpstreamFailed      Code = "upstream_failed"
	UpstreamTimeout     Code = "upstream_timeout"
	StoreUnavailable    Code = "store_unavailable"
	ClockSkew           Code = "clock_skew"
	IDsExhausted        Code = "ids_exhausted"
)

var statuses = map[Code]int{
	InvalidRequest:      http.StatusBadRequest,
	TokenMissing:        http.StatusBadRequest,
	TokenMalformed:      http.StatusBadRequest,
	KeyMissing:          http.StatusBadRequest,
	KeyMalformed:        http.StatusBadRequest,
	Unauthorized:        http.StatusUnauthorized,
	TokenScope:          http.StatusForbidden,
	NotFound:            http.StatusNotFound,
	MethodNotAllowed:    http.StatusMethodNotAllowed,
	TokenUsed:           http.StatusConflict,
	CallerMismatch:      http.StatusConflict,
	InProgress:          http.StatusConflict,
	OutcomeUnknown:      http.StatusConflict,
	ResponseNotStored:   http.StatusConflict,
	TokenExpired:        http.StatusGone,
	TokenStale:          http.StatusGone,
	BodyTooLarge:        http.StatusRequestEntityTooLarge,
	KeyReused:           http.StatusUnprocessableEntity,
	RateLimited:         http.StatusTooManyRequests,
	UpstreamUnreachable: http.StatusBadGateway,
	UpstreamFailed:      http.StatusBadGateway,
	UpstreamTimeout:     http.StatusGatewayTimeout,
	StoreUnavailable:    http.StatusServiceUnavailable,
	ClockSkew:           http.StatusServiceUnavailable,
	IDsExhausted:        http.StatusServiceUnavailable,
}

// Codes returns every code, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(statuses)) }

// Status returns the code's HTTP status.
func (c Code) Status() int { return statuses[c] }

func (c Code) Error() string { return string(c) }

// Error is a refusal. Detail is shown to clients, so it names no address and
// no secret; Cause is for logs.
type Error struct {
	Code   Code
	Detail string
	Cause  error
}

// New returns a refusal whose detail is formatted as by fmt.Sprintf.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Because returns a copy of e with a cause.
func (e *Error) Because(cause error) *Error {
	return &Error{Code: e.Code, Detail: e.Detail, Cause: cause}
}

func (e *Error) Error() string { return e.Detail }

// Is matches e's own code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.Cause }

// From returns the refusal in err. Any other error, such as a context that
// ended, happened before a write could run and becomes store_unavailable.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return New(StoreUnavailable, "the store gave no answer in time; try again").Because(err)
}
