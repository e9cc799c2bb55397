//go:build nofilter

package main

import (
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// The real filter links k8s.io/apiserver. This build shows the size without it.
func metricsFilter(*rest.Config, *http.Client) (server.Filter, error) {
	return nil, errors.New("this build cannot check who asks for metrics; pass --metrics-secure=false")
}
