package events

// KnowAtMost lowers the number of series that r remembers, so that a test can exceed it.
func (r *Recorder) KnowAtMost(n int) { r.ledger.maxKnown = n }

// Entries counts all that r keeps about Events and objects.
func (r *Recorder) Entries() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.ledger
	return len(l.unsent) + len(l.written.entries) + len(l.latestInTopic.entries) +
		len(l.reasons.fullAt.entries) + len(l.messages.fullAt.entries) + len(l.updates.fullAt.entries)
}
