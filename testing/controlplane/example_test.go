package controlplane_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// This runs a client as a restricted user, and lists what it asked of the server.
func Example() {
	run := func(ctx context.Context) (err error) {
		cp, err := controlplane.Start(ctx, controlplane.Options{CRDs: []string{"testdata"}})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, cp.Stop()) }()

		cfg, err := cp.User(ctx, "reader", rbacv1.PolicyRule{
			APIGroups: []string{"example.com"}, Resources: []string{"widgets"}, Verbs: []string{"list"},
		})
		if err != nil {
			return err
		}
		widgets := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
		if _, err := dynamic.NewForConfigOrDie(cfg).Resource(widgets).List(ctx, metav1.ListOptions{}); err != nil {
			return err
		}

		requests, err := cp.Requests("reader")
		for _, r := range requests {
			fmt.Println(r.Verb, r.Resource, r.Code) // list widgets 200
		}
		return err
	}
	if err := run(context.Background()); err != nil {
		log.Print(err)
	}
}
