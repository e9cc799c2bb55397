// Package v1 holds the Store API, store.example.com/v1.
//
// +k8s:deepcopy-gen=package
package v1

//go:generate go run k8s.io/code-generator/cmd/deepcopy-gen@v0.37.2 --output-file zz_generated.deepcopy.go .
