package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\dT`)
	uid       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// snapshot returns a line for each object, such as "Pod a {metadata:{...}}", less
// what cannot be the same in two clusters. This file is the whole list of that.
func (s *side) snapshot(resources []string) (lines []string) {
	for _, resource := range resources {
		var options metav1.ListOptions
		if resource == "nodes" {
			options.LabelSelector = corev1.LabelTopologyZone + "=" + s.name
		}
		list, err := s.in(resource).List(s.t.Context(), options)
		check(s.t, err)
		for _, obj := range list.Items {
			s.normalize(&obj)
			lines = append(lines, fmt.Sprint(obj.GetKind(), " ", obj.GetName(), " ", render(obj.Object)))
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *side) normalize(obj *unstructured.Unstructured) {
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	if prefix := obj.GetGenerateName(); prefix != "" {
		obj.SetName(prefix + "*")
	}
	// This program leaves that annotation out.
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.EndpointsLastChangeTriggerTime)
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	switch obj.GetKind() {
	case "EndpointSlice":
		obj.SetGeneration(0) // It counts writes, and so depends on how changes were batched.
	case "Secret":
		data, _ := obj.Object["data"].(map[string]any)
		for key, encoded := range data {
			value, err := base64.StdEncoding.DecodeString(encoded.(string))
			check(s.t, err)
			if data[key] = string(value); bytes.Equal(value, s.plane.Config().CAData) {
				data[key] = "this cluster's"
			} else if key == corev1.ServiceAccountTokenKey {
				data[key] = s.describeToken(string(value))
			}
		}
	}
}

// describeToken returns a token's header and claims, and whom the server takes its bearer for.
func (s *side) describeToken(token string) map[string]any {
	review, err := s.typed.AuthenticationV1().TokenReviews().Create(s.t.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	check(s.t, err)
	fields := map[string]any{"bearer": review.Status.User.Username}
	for _, part := range strings.Split(token, ".")[:2] {
		text, err := base64.RawURLEncoding.DecodeString(part)
		check(s.t, err)
		check(s.t, json.Unmarshal(text, &fields))
	}
	return fields
}

// render writes JSON's values without quotes, with keys and lists sorted. Of a
// time, a UID or a message for people, it tells only that there is one.
func render(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if key == "message" {
				field = "TEXT"
			}
			parts = append(parts, key+":"+render(field))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, render(item))
		}
		slices.Sort(parts)
		return "[" + strings.Join(parts, " ") + "]"
	case string:
		if timestamp.MatchString(value) {
			return "TIME"
		}
		return uid.ReplaceAllString(value, "UID")
	}
	return fmt.Sprint(value)
}
