// Package cdevents checks what examples/cdevents sends with other people's code:
// the CDEvents and CloudEvents SDKs, and the reference parser of package URLs.
package cdevents
