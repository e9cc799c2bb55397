package leader_test

import (
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/leader"
)

func TestElectorsThatShareAnIdentityLeadTogetherAndKeepOthersOut(t *testing.T) {
	inMemory(t, func(c *cluster) {
		plain := c.options
		c.options.Identity, c.options.Shared, c.options.LeaseDuration = "the blue ones", true, time.Minute
		patient := c.start()
		long := patient.leads()
		c.options.LeaseDuration = 0
		hasty := c.start()
		short := hasty.leads()
		c.options = plain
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

func TestASharedLeaseNeedsAnIdentity(t *testing.T) {
	inMemory(t, func(c *cluster) {
		if _, err := leader.New(c.config, leader.Options{Namespace: "a", Name: "a", Shared: true}); err == nil || !strings.Contains(err.Error(), "needs an Identity") {
			t.Errorf("error = %v", err)
		}
	})
}
