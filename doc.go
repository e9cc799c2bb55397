// Package evenkeel is a library for Kubernetes controllers.
package evenkeel
