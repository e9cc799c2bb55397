// Package queues benchmarks evenkeel's queue beside client-go's and controller-runtime's.
package queues
