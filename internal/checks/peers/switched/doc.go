// Package switched is a controller-runtime suite that has switched from envtest's
// binaries to the in-memory server, as docs/envtest.md describes.
package switched
