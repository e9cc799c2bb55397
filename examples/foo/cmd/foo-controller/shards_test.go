//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func (p *process) shards() (n int) {
	for i := range 4 {
		n += int(p.metric(fmt.Sprintf(`evenkeel_shard_held{name="foo-controller",shard="%d"}`, i)))
	}
	return n
}

func TestTheShardedManifestsGiveReplicasJustTheRightsToShareAndTakeOver(t *testing.T) {
	c := deploy(t)
	c.kubectl("apply", "-k", deployDir+"-sharded")
	if args := c.kubectl("get", "deployment", "foo-controller", "-n", "foo-system", "-o", "jsonpath={..args}"); !strings.Contains(args, "--shards=16") {
		t.Errorf("the Pods' arguments are %s", args)
	}
	requests := c.requests()
	var replicas []*process
	for range 2 {
		replicas = append(replicas, c.start(c.account, "--leader-elect", "--shards=4", shortLease, quickStart))
	}
	await(t, "two shards each", func() bool { return replicas[0].shards() == 2 && replicas[1].shards() == 2 })
	c.scale(1)
	c.awaitReplicas(1)

	var holder int
	await(t, "one replica to have the Foo", func() bool {
		has := func(p *process) bool {
			return p.metric(`evenkeel_cache_objects{group="samplecontroller.example.com",kind="Foo",version="v1alpha1"}`) > 0
		}
		holder = slices.IndexFunc(replicas, has)
		return holder >= 0 && !has(replicas[1-holder])
	})
	replicas[holder].signal(syscall.SIGKILL)
	replicas[holder].exitCode()
	c.scale(2)
	c.awaitReplicas(2)

	survivor := replicas[1-holder]
	await(t, "the dead replica's Lease to go", func() bool {
		return strings.Count(c.kubectl("get", "leases", "-n", "foo-system", "-o", "name"), "-replica-") == 1
	})
	survivor.stop()
	if holders := c.kubectl("get", "leases", "-n", "foo-system", "-o", "jsonpath={..holderIdentity}"); holders != "" {
		t.Errorf("after the last stop, Leases are held by %s", holders)
	}

	sent := requests()
	writesIn(t, sent)
	var verbs []string
	check(t, json.Unmarshal([]byte(c.kubectl("get", "role", "foo-controller-leader", "-n", "foo-system", "-o", "jsonpath={.rules[*].verbs}")), &verbs))
	for _, verb := range verbs {
		if !slices.ContainsFunc(sent, func(r controlplane.Request) bool {
			return r.Resource == "leases" && r.Verb == verb && !strings.HasSuffix(r.Name, "-permission-check")
		}) {
			t.Errorf("nothing needs the right to %s Leases", verb)
		}
	}
}
