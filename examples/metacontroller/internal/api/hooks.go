package api

// Hooks are a controller's webhooks. Each may be nil.
type Hooks struct {
	Sync      *Hook `json:"sync"`
	Finalize  *Hook `json:"finalize"`
	Customize *Hook `json:"customize"`
}

// Hook is a webhook and the version of the protocol that it speaks.
type Hook struct {
	Version string   `json:"version"`
	Webhook *Webhook `json:"webhook"`
}

// Webhook says how to call a hook.
type Webhook struct {
	URL     string   `json:"url"`
	Service *Service `json:"service"`
	Path    *string  `json:"path"`
	Timeout string   `json:"timeout"`
	Mode    string   `json:"responseUnMarshallMode"`
	ETag    struct {
		Enabled             bool  `json:"enabled"`
		CacheTimeoutSeconds int32 `json:"cacheTimeoutSeconds"`
	} `json:"etag"`
	Connection
}

// Service is a hook's address in the cluster.
type Service struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Port      int32  `json:"port"`
	Protocol  string `json:"protocol"`
}

// EndpointConfig gives the hooks on a host their Connection.
type EndpointConfig struct {
	Host string `json:"host"`
	Connection
}

// Connection says whom to trust, and how to prove who calls.
type Connection struct {
	CABundle *struct {
		Inline       *string `json:"inline"`
		SecretRef    *Ref    `json:"secretRef"`
		ConfigMapRef *Ref    `json:"configMapRef"`
	} `json:"caBundle"`
	ClientTLS *struct {
		SecretRef     Ref    `json:"secretRef"`
		CertKey       string `json:"certKey"`
		PrivateKeyKey string `json:"privateKeyKey"`
	} `json:"clientTLS"`
	Authorization *struct {
		SecretRef Ref    `json:"secretRef"`
		Type      string `json:"type"`
	} `json:"authorization"`
	BasicAuth *struct {
		SecretRef   Ref    `json:"secretRef"`
		UsernameKey string `json:"usernameKey"`
		PasswordKey string `json:"passwordKey"`
	} `json:"basicAuth"`
}

// Ref names a Secret or a ConfigMap, and perhaps one of its keys.
type Ref struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
}
