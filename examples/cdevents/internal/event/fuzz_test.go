package event_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
)

func FuzzAPurlIsAURLThatLeadsBackToItsImage(f *testing.F) {
	for _, seed := range []string{"nginx", "localhost:5000/a/B:1+2@sha256:0a", "index.docker.io/a", " a b?#&=%:t", "", "/:@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, image string) {
		purl := event.Purl(image)
		u, err := url.Parse(purl)
		if err != nil || u.Scheme != "pkg" || u.Fragment != "" || strings.Count(u.Opaque, "/") != 1 {
			t.Fatalf("%s is not a package URL: %v", purl, err)
		}
		query, err := url.ParseQuery(u.RawQuery)
		name, digest, _ := strings.Cut(strings.TrimPrefix(u.Opaque, "oci/"), "@")
		name, _ = url.PathUnescape(name) // What fails is empty.
		digest, _ = url.PathUnescape(digest)
		repository, tag := query.Get("repository_url"), query.Get("tag")
		if err != nil || name == "" || name != strings.ToLower(path.Base(repository)) || tag+digest == "" {
			t.Fatalf("%s lacks a name or a version: %v", purl, err)
		}
		// The host of a malformed name may begin with a space, and its end have one.
		if full := repository + ":" + tag + "@" + digest; full == strings.TrimSpace(full) && event.Purl(full) != purl {
			t.Errorf("%s stands for %q, which gives %s", purl, full, event.Purl(full))
		}
	})
}
