package elect

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultLeaseDuration is used if LeaseDuration is zero.
const DefaultLeaseDuration = 15 * time.Second

// Options is leader.Options.
type Options struct {
	Namespace, Name, Identity                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	Logger                                    logr.Logger

	shared bool
}

// complete fills in the defaults, and refuses what would not be safe.
func (o Options) complete() (Options, error) {
	o.LeaseDuration = cmp.Or(o.LeaseDuration, DefaultLeaseDuration)
	o.RenewDeadline = cmp.Or(o.RenewDeadline, min(o.LeaseDuration/3*2, o.LeaseDuration-time.Second))
	o.RetryPeriod = cmp.Or(o.RetryPeriod, o.RenewDeadline/5)
	if err := errors.Join(o.checkNames(), o.checkTimes()); err != nil {
		return o, err
	}
	if o.Identity == "" {
		host, _ := os.Hostname() // The suffix alone makes it unique.
		o.Identity = cmp.Or(host, "unknown-host")
	}
	// Invalid UTF-8 would come back from the server as another name.
	o.Identity = strings.ToValidUTF8(o.Identity, "?") + "_" + strings.ToLower(rand.Text()[:12])
	return o, nil
}

func (o Options) checkNames() error {
	if o.Namespace == "" || o.Name == "" {
		return fmt.Errorf("the Lease needs a Namespace and a Name, and has %q and %q", o.Namespace, o.Name)
	}
	if problems := validation.IsDNS1123Label(o.Namespace); len(problems) > 0 {
		return fmt.Errorf("the Lease's Namespace %q is not valid: %s", o.Namespace, problems[0])
	}
	if problems := validation.IsDNS1123Subdomain(o.Name); len(problems) > 0 {
		return fmt.Errorf("the Lease's Name %q is not valid: %s", o.Name, problems[0])
	}
	return nil
}

func (o Options) checkTimes() error {
	// client-go's candidates miss a renewal within the same second as the previous one, and
	// its leaders can keep leading for RetryPeriod beyond RenewDeadline.
	margin := max(time.Second, o.RetryPeriod)
	switch {
	case o.LeaseDuration < 2*time.Second || o.LeaseDuration > math.MaxInt32*time.Second:
		return fmt.Errorf("LeaseDuration is %v, and must be from 2 to %d seconds", o.LeaseDuration, math.MaxInt32)
	case o.LeaseDuration%time.Second != 0:
		return fmt.Errorf("LeaseDuration is %v, but a Lease holds only whole seconds", o.LeaseDuration)
	case o.RenewDeadline < 0:
		return fmt.Errorf("RenewDeadline is %v, and must be positive", o.RenewDeadline)
	case o.RetryPeriod < 10*time.Millisecond:
		return fmt.Errorf("RetryPeriod is %v, and must be at least 10ms", o.RetryPeriod)
	case o.RenewDeadline-o.RetryPeriod <= o.RetryPeriod/5:
		return fmt.Errorf("RenewDeadline (%v) must be more than 1.2 times RetryPeriod (%v), or a term could end between two renewals", o.RenewDeadline, o.RetryPeriod)
	case o.LeaseDuration-o.RenewDeadline < margin:
		return fmt.Errorf("LeaseDuration (%v) must exceed RenewDeadline (%v) by %v or more (a second, and RetryPeriod), so that a leader stops before another begins", o.LeaseDuration, o.RenewDeadline, margin)
	}
	return nil
}

// shortRetry is the pause after a failed renewal, and between reads when there is no watch.
func (o Options) shortRetry() time.Duration { return o.RetryPeriod / 4 }

// maxRenewalGap is the time within which a leader that can reach the server renews.
func (o Options) maxRenewalGap() time.Duration { return o.RetryPeriod + o.RetryPeriod/4 }
