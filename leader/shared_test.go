package leader_test

import (
	"testing"
	"time"
)

func TestElectorsThatShareAnIdentityLeadTogetherAndKeepOthersOut(t *testing.T) {
	inMemory(t, func(c *cluster) {
		blue := func(r *replica) { r.shares = "the blue ones" }
		c.options.LeaseDuration = time.Minute
		patient := c.start(blue)
		long := patient.leads()
		c.options.LeaseDuration = 0
		hasty := c.start(blue)
		short := hasty.leads()
		outsider := c.start()
		time.Sleep(5 * time.Minute)
		if long.Check() != nil || short.Check() != nil || c.holder() != "the blue ones" {
			t.Fatalf("the terms are %v and %v, and the holder is %q", long.Check(), short.Check(), c.holder())
		}

		// Neither the stop of one, nor its shorter duration, cuts into the other's term.
		patient.set(hang)
		time.Sleep(3 * time.Second)
		hasty.stop()
		c.must(hasty.exit())
		outsider.leads()
		if long.Check() == nil {
			t.Error("the outsider leads within a term of the others")
		}
	})
}
