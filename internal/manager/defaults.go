package manager

import "time"

// The defaults of [Options], which package app shows in its help.
const (
	DefaultWorkers        = 8
	DefaultGracePeriod    = 20 * time.Second
	DefaultStartupTimeout = 2 * time.Minute
)
