// Package v1alpha1 holds the Foo API, samplecontroller.example.com/v1alpha1.
//
// +k8s:deepcopy-gen=package
package v1alpha1

//go:generate go run k8s.io/code-generator/cmd/deepcopy-gen@v0.37.2 --output-file zz_generated.deepcopy.go .
