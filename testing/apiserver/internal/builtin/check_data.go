package builtin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const frozen = "field is immutable when `immutable` is set"

// dataKeys checks the keys of data, and returns the size of its values.
func dataKeys[V string | []byte](p place, data map[string]V) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		p.key(key).is(validation.IsConfigMapKey, key)
		size += len(data[key])
	}
	return size
}

func (p place) configMap(c, old *corev1.ConfigMap) {
	p.at("").tooLong(dataKeys(p.at("data"), c.Data)+dataKeys(p.at("binaryData"), c.BinaryData), corev1.MaxSecretSize)
	for key := range c.BinaryData {
		_, both := c.Data[key]
		p.at("data").key(key).invalid(both, key, "duplicate of key present in binaryData")
	}
	if old != nil && isTrue(old.Immutable) {
		p.at("immutable").forbidden(!isTrue(c.Immutable), frozen)
		p.at("data").forbidden(!maps.Equal(c.Data, old.Data), frozen)
		p.at("binaryData").forbidden(!maps.EqualFunc(c.BinaryData, old.BinaryData, bytes.Equal), frozen)
	}
}

func (p place) secret(s, old *corev1.Secret) {
	data := p.at("data")
	data.tooLong(dataKeys(data, s.Data), corev1.MaxSecretSize)
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	need := func(key string) bool { return !data.key(key).missing(!has(key), "") }
	needJSON := func(key string) {
		data.key(key).invalid(need(key) && json.Unmarshal(s.Data[key], new(map[string]any)) != nil, "<secret contents redacted>", "must be a JSON object")
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		p.at("metadata", "annotations").key(corev1.ServiceAccountNameKey).missing(s.Annotations[corev1.ServiceAccountNameKey] == "", "")
	case corev1.SecretTypeDockercfg:
		needJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		needJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			need(corev1.BasicAuthUsernameKey)
			need(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		data.key(corev1.SSHAuthPrivateKey).missing(len(s.Data[corev1.SSHAuthPrivateKey]) == 0, "")
	case corev1.SecretTypeTLS:
		need(corev1.TLSCertKey)
		need(corev1.TLSPrivateKeyKey)
	}
	if old == nil {
		return
	}
	p.at("type").immutable(s.Type, old.Type)
	if isTrue(old.Immutable) {
		p.at("immutable").forbidden(!isTrue(s.Immutable), frozen)
		data.forbidden(!maps.EqualFunc(s.Data, old.Data, bytes.Equal), frozen)
	}
}
