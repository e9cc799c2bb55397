package event

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestImagesBecomeCanonicalPurls(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	for image, want := range map[string]string{
		"nginx:1.27":                         "nginx?repository_url=docker.io%2Flibrary%2Fnginx&tag=1.27",
		"nginx":                              "nginx?repository_url=docker.io%2Flibrary%2Fnginx&tag=latest",
		"index.docker.io/nginx":              "nginx?repository_url=docker.io%2Flibrary%2Fnginx&tag=latest",
		"acme/books:v1":                      "books?repository_url=docker.io%2Facme%2Fbooks&tag=v1",
		"localhost/books:v1":                 "books?repository_url=localhost%2Fbooks&tag=v1",
		"registry.example:5000/books:v1":     "books?repository_url=registry.example:5000%2Fbooks&tag=v1",
		"registry.example:5000/a/books":      "books?repository_url=registry.example:5000%2Fa%2Fbooks&tag=latest",
		"ghcr.io/acme/books:2.4.0@" + digest: "books@" + digest + "?repository_url=ghcr.io%2Facme%2Fbooks&tag=2.4.0",
		"ghcr.io/acme/books@" + digest:       "books@" + digest + "?repository_url=ghcr.io%2Facme%2Fbooks",
		"My App?:${TAG}&x=#":                 "my%20app%3F?repository_url=docker.io%2Flibrary%2FMy%20App%3F&tag=%24%7BTAG%7D%26x%3D%23",
		":v1":                                "unknown?repository_url=docker.io%2Flibrary%2Funknown&tag=v1",
	} {
		if got := Purl(image); got != "pkg:oci/"+want {
			t.Errorf("Purl(%q) = %s, want pkg:oci/%s", image, got, want)
		}
	}
}

func TestTheReleasesDifferInThreeThings(t *testing.T) {
	e := Event{
		ID: "1", Source: "/s", Type: Detected, Time: time.Date(2026, 5, 4, 11, 41, 55, 0, time.FixedZone("", 7200)),
		Subject: "shop/books/oom/1", Environment: "shop", Service: "shop/books", Artifact: "pkg:oci/a?b=c&d=e", Data: json.RawMessage("{\n\"exitCode\": 137}"),
	}
	const rest = `"content":{"environment":{"id":"shop"},"service":{"id":"shop/books"},"artifactId":"pkg:oci/a?b=c&d=e"}},"customData":{"exitCode":137}}`
	for release, want := range map[Release]string{
		V051: `{"context":{"specversion":"0.5.1","id":"1","source":"/s","type":"dev.cdevents.incident.detected.0.3.0","timestamp":"2026-05-04T09:41:55Z"},` +
			`"subject":{"id":"shop/books/oom/1",` + rest,
		V041: `{"context":{"version":"0.4.1","id":"1","source":"/s","type":"dev.cdevents.incident.detected.0.2.0","timestamp":"2026-05-04T09:41:55Z"},` +
			`"subject":{"id":"shop/books/oom/1","type":"incident",` + rest,
	} {
		if m, err := release.Encode(e); err != nil || string(m.Body) != want {
			t.Errorf("in %s it is\n%s, %v; want\n%s", release, m.Body, err, want)
		}
	}
}
