package api

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	maxHeaderBytes = 64 << 10 // with the request line
	shutdownGrace  = 5 * time.Second
)

// Serve answers requests on listener until ctx ends, then gives those under way
// a few seconds to finish. It returns nil after such an end.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:        handler,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   time.Minute,
		IdleTimeout:    2 * time.Minute,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(ctx) // Close cuts off whoever outlasts the grace.
	return nil
}
