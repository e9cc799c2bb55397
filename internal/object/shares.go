package object

import (
	"crypto/sha256"
	"encoding/hex"
)

// SharePrefix begins the labels and annotations that track shares. It is stored in clusters, so it never changes.
const SharePrefix = "shares.evenkeel.dev/"

// ShareLabel returns the label by which the objects with a share of the given field manager are found.
func ShareLabel(manager string) string { return SharePrefix + Digest(manager) }

// CreatedAnnotation returns the annotation which says that a share of a controller created an object.
func CreatedAnnotation(fieldManager string) string {
	return SharePrefix + "created-" + Digest(fieldManager)
}

// Digest turns any text into 32 characters that are valid in a name or a label.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
