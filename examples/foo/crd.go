package foo

import _ "embed" // for go:embed

//go:embed deploy/crd.yaml
var crd string

// CRD returns Foo's CustomResourceDefinition as YAML.
func CRD() string { return crd }
