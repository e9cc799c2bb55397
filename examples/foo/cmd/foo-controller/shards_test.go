//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (p *process) shards() (n int) {
	for i := range 4 {
		n += int(p.metric(fmt.Sprintf(`evenkeel_shard_held{name="foo-controller",shard="%d"}`, i)))
	}
	return n
}

func TestTheShardedManifestsGiveReplicasTheRightsToShareAndTakeOver(t *testing.T) {
	c := deploy(t)
	c.kubectl("apply", "-k", deployDir+"-sharded")
	if args := c.kubectl("get", "deployment", "foo-controller", "-n", "foo-system", "-o", "jsonpath={..args}"); !strings.Contains(args, "--shards=16") {
		t.Errorf("the Pods' arguments are %s", args)
	}
	var replicas []*process
	for range 2 {
		replicas = append(replicas, c.start(c.account, "--leader-elect", "--shards=4", "--leader-elect-lease-duration=8s", quickStart))
	}
	await(t, "two shards each", func() bool { return replicas[0].shards() == 2 && replicas[1].shards() == 2 })
	c.scale(1)
	c.awaitReplicas(1)

	holder := slices.IndexFunc(replicas, func(p *process) bool {
		return p.metric(`evenkeel_cache_objects{group="samplecontroller.example.com",kind="Foo",version="v1alpha1"}`) > 0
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
}
