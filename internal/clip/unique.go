package clip

import (
	"crypto/sha256"
	"fmt"
)

// Unique cuts a name to limit bytes, and ends it in a hash so that it stays
// unique. Its results are stored in clusters, so they never change.
func Unique(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:6])
	return name[:limit-len(suffix)] + suffix
}
