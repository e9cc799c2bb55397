package stored_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
)

const scopeKey = "evenkeel.dev/scope"

// standBy starts a candidate for the given namespaces, and counts its complaints of a difference.
func (c *cluster) standBy(namespaces ...string) (complaints *atomic.Int32, stop func()) {
	options, complaints := elected(0, false), new(atomic.Int32)
	options.Namespaces = namespaces
	options.LeaderElection.Logger = funcr.New(func(_, line string) {
		if strings.Contains(line, "differs") {
			complaints.Add(1)
		}
	}, funcr.Options{})
	return complaints, c.start(options)
}

func TestAnOldLeadersScopeIsUnderstoodAndWrittenAlike(t *testing.T) {
	inCluster(t, func(c *cluster) {
		old := sample(c, "v1-lease-scope")[0]
		c.create(old)
		same, stopSame := c.standBy("shop", "default")
		other, stopOther := c.standBy("shop")
		c.keepAlive()
		equal(c, "complaints", []int32{same.Load(), other.Load()}, []int32{0, 1})

		stopOther()
		time.Sleep(time.Minute)
		today := &c.list()[0]
		equal(c, "today's scope", today.GetAnnotations()[scopeKey], strings.Replace(old.GetAnnotations()[scopeKey], holderOf(old), holderOf(today), 1))
		stopSame()
		equal(c, "the scope of a released Lease", c.list()[0].GetAnnotations()[scopeKey], "")
	})
}

func TestALeaderThatAnnouncesNoScopeIsNotTakenToDiffer(t *testing.T) {
	for name, patch := range map[string]string{
		"it left its predecessor's": `{"spec":{"holderIdentity":"older_abcdefghijkl"}}`,
		"there is none":             `{"metadata":{"annotations":null}}`,
		"it is garbled":             `{"metadata":{"annotations":{"` + scopeKey + `":"{"}}}`,
	} {
		inCluster(t, func(c *cluster) {
			c.create(sample(c, "v1-lease-scope")...)
			c.patch("widgets", patch)
			complaints, _ := c.standBy("elsewhere")
			c.keepAlive()
			equal(c, "complaints if "+name, complaints.Load(), 0)
			time.Sleep(time.Minute)
			equal(c, "holders", c.holders(), []string{"widgets: new_*"})
		})
	}
}
