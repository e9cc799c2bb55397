//go:build !unix

package scale

import "time"

// processCPU is zero where it is not known.
func processCPU() time.Duration { return 0 }
