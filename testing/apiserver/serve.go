package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/credentials"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/socket"
)

// collectorLag is ample for an informer on loopback to get an event, and too short to slow a suite.
const collectorLag = 50 * time.Millisecond

// Served is a [Server] on a loopback socket. It is safe for concurrent use.
type Served struct {
	server     *Server
	socket     *socket.Socket
	kubeconfig []byte

	mu      sync.Mutex
	serious []error
}

// Serve starts a server that can take the place of envtest. It listens on a free port of
// 127.0.0.1 with TLS, and asks for the client certificate in [Served.Config]. It has
// the Service default/kubernetes, and the CRDs in the given files and folders.
//
// It runs on the real clock, so do not use it in a synctest bubble.
func Serve(options Options, crds ...string) (*Served, error) {
	s := &Served{}
	notify := options.notify()
	options.Notify = func(n Notice) {
		s.record(n)
		notify(n)
	}
	s.server = New(options)
	s.server.registry.CollectorLag = collectorLag
	if err := s.start(crds); err != nil {
		return nil, errors.Join(fmt.Errorf("serve the in-memory API server: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Served) start(crds []string) (err error) {
	if len(crds) > 0 {
		if err := s.server.InstallCRDs(crds...); err != nil {
			return err
		}
	}
	if s.socket, err = socket.Listen(s.server); err != nil {
		return err
	}
	if s.kubeconfig, err = credentials.Kubeconfig("in-memory", s.Config()); err != nil {
		return err
	}
	return s.server.announce(s.socket.Port())
}

// announce creates the Service by which a cluster's Pods find their API server.
func (s *Server) announce(port int) error {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: "kubernetes", Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"}},
		Spec: corev1.ServiceSpec{
			ClusterIP: "10.96.0.1",
			Ports:     []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt(port)}},
		},
	}
	q := registry.OwnRequest(s.registry.Kinds.ByKind(service.GroupVersionKind()), metav1.NamespaceDefault, "create")
	_, err := s.registry.Create(context.Background(), q, registry.Body{Data: kinds.JSON(service)})
	return err
}

func (s *Served) record(n Notice) {
	if n.Serious {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serious = append(s.serious, errors.New(n.withOptOut()))
	}
}

// Config returns a new client configuration for the socket, with no rate limit.
func (s *Served) Config() *rest.Config { return s.socket.Config() }

// Kubeconfig returns the content of a kubeconfig file, for kubectl or a program under test.
func (s *Served) Kubeconfig() []byte { return slices.Clone(s.kubeconfig) }

// Server returns the server behind the socket, for example to end its watches.
func (s *Served) Server() *Server { return s.server }

// Stop closes the socket and all connections, and waits for the requests under way, whose
// contexts end. Its error has each serious [Notice], so a suite that checks it cannot pass
// on a false result. It may be called again.
func (s *Served) Stop() error {
	var err error
	if s.socket != nil {
		err = s.socket.Close()
	}
	s.server.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(err, errors.Join(s.serious...))
}
