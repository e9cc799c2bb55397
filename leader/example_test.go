package leader_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func Example() {
	server := apiserver.New(apiserver.Options{}) // A real program has rest.InClusterConfig.
	defer server.Close()

	for _, replica := range []string{"a", "b"} {
		elector, err := leader.New(server.Config(), leader.Options{
			Namespace: "default", Name: "billing", RetryPeriod: 50 * time.Millisecond,
		})
		if err != nil {
			log.Panic(err)
		}
		err = elector.Run(context.Background(), func(_ context.Context, term *leader.Term) error {
			if term.Check() == nil {
				fmt.Println(replica, "sends the invoices, with fencing token", term.Number())
			}
			return nil // This releases the Lease. Most programs go on until the context ends.
		})
		if err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// a sends the invoices, with fencing token 1
	// b sends the invoices, with fencing token 2
}
