package leader

import (
	"time"

	"github.com/go-logr/logr"
)

// Options configures an [Elector]. Only Namespace and Name are required.
type Options struct {
	// Namespace and Name are those of the Lease. The elector creates the Lease,
	// but not its namespace.
	Namespace, Name string

	// Identity begins the name under which this elector holds the Lease. The
	// default is the host name. A random suffix is added, since two
	// processes with one identity would both lead.
	Identity string

	// LeaseDuration is how long others wait behind this elector once it has
	// stopped renewing. It is a whole number of seconds, 15 by default.
	LeaseDuration time.Duration

	// RenewDeadline is how long a term lasts after its last successful renewal
	// was sent. The rest of LeaseDuration is the time that work has to stop, and
	// must be at least a second and at least RetryPeriod. The default is two
	// thirds of LeaseDuration, so 10 seconds.
	RenewDeadline time.Duration

	// RetryPeriod is the time between renewals. The default is a fifth of
	// RenewDeadline, so 2 seconds.
	RetryPeriod time.Duration

	// Logger is told of changes of leader and of lasting failures. The zero
	// value discards them.
	Logger logr.Logger

	_ [0]func() // not comparable, so that a field of any type can be added
}
