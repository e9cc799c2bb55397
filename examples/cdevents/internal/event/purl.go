package event

import (
	"cmp"
	"net/url"
	"path"
	"strings"
)

// Purl returns the package URL of a container image. It has one for a malformed
// name too, since that is what some incidents are about.
func Purl(image string) string {
	repository, digest, _ := strings.Cut(strings.TrimSpace(image), "@")
	tag := ""
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		repository, tag = repository[:i], repository[i+1:]
	}
	if tag == "" && digest == "" {
		tag = "latest"
	}
	repository = qualify(cmp.Or(strings.Trim(repository, "/"), "unknown"))

	purl := "pkg:oci/" + escape(strings.ToLower(path.Base(repository)))
	if digest != "" {
		purl += "@" + escape(digest)
	}
	purl += "?repository_url=" + escape(repository)
	if tag != "" {
		purl += "&tag=" + escape(tag)
	}
	return purl
}

// qualify applies the defaults of container runtimes.
func qualify(repository string) string {
	const hub = "docker.io"
	host, rest, nested := strings.Cut(repository, "/")
	switch {
	case !nested, !strings.ContainsAny(host, ".:") && host != "localhost" && host == strings.ToLower(host):
		host, rest = hub, repository
	case host == "index."+hub:
		host = hub
	}
	if host == hub && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return host + "/" + rest
}

// escape gives the canonical form, which keeps colons.
func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), "%3A", ":")
}
