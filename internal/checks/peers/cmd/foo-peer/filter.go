//go:build !nofilter

package main

import "sigs.k8s.io/controller-runtime/pkg/metrics/filters"

// metricsFilter checks who asks for metrics, as in kubebuilder's scaffold and in
// evenkeel's package app.
var metricsFilter = filters.WithAuthenticationAndAuthorization
