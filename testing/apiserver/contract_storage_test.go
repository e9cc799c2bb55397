package apiserver_test

import (
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const storageClasses = "/apis/storage.k8s.io/v1/storageclasses"

func storageClass(rest string) string {
	return object("storage.k8s.io/v1", "StorageClass", "generateName: class-", rest)
}

func TestAStorageClassIsDefaultedAndValidated(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const disk, zone = "provisioner: example.com/Disk, ", "{key: zone, values: [a, b]}"
		terms := func(expressions string) string {
			return disk + "allowedTopologies: [{matchLabelExpressions: [" + expressions + "]}]"
		}
		const first = "allowedTopologies[0].matchLabelExpressions"
		for _, test := range []struct{ body, field string }{
			{"parameters: {a: b}", "provisioner"},
			{"provisioner: a b", "provisioner"},
			{disk + `parameters: {"": b}`, "parameters"},
			{disk + "reclaimPolicy: Recycle", "reclaimPolicy"},
			{disk + "volumeBindingMode: Later", "volumeBindingMode"},
			{terms("{key: zone}"), first + "[0].values"},
			{terms("{key: zone, values: [a, a]}"), first + "[0].values[1]"},
			{terms("{key: a b, values: [a]}"), first + "[0].key"},
			{terms(zone + ", " + zone), first + "[1].key"},
			{terms(zone + "]}, {matchLabelExpressions: [{key: zone, values: [b, a]}"), "allowedTopologies[1].matchLabelExpressions"},
		} {
			c.post(storageClasses, storageClass(test.body)).invalid(test.field)
		}
		path := storageClasses + "/" + c.create(storageClasses, storageClass(terms(zone))).
			has(".reclaimPolicy", "Delete").has(".volumeBindingMode", "Immediate").at(".metadata.name")
		c.merge(path, "{provisioner: other}").invalid("provisioner")
		c.merge(path, "{parameters: {a: b}}").invalid("parameters")
		c.merge(path, "{reclaimPolicy: Retain}").invalid("reclaimPolicy")
		c.merge(path, "{volumeBindingMode: WaitForFirstConsumer}").invalid("volumeBindingMode")
		c.merge(path, "{allowVolumeExpansion: true}").is(200)
		c.delete(path, "").is(200)
	})
}

func TestAStorageClassCausesNoNotice(t *testing.T) {
	heard, c := noticing(t, apiserver.Options{})
	c.create(storageClasses, storageClass("provisioner: example.com/disk"))
	equal(t, "notices", heard.take(), nil)
}
