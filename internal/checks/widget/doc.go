// Package widget holds the custom kinds of the library's own tests. Their CRDs
// are beside it.
//
// +k8s:deepcopy-gen=package
package widget

//go:generate go run k8s.io/code-generator/cmd/deepcopy-gen@v0.37.2 --output-file zz_generated.deepcopy.go .
