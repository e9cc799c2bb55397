package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/credentials"
	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// waitLimit bounds each call that waits for the servers, whatever its context.
const waitLimit = 2 * time.Minute

var errStopped = errors.New("the control plane has been stopped")

// Options configures a control plane. The zero value runs etcd and
// kube-apiserver with RBAC.
type Options struct {
	// CRDs are files or folders for [ControlPlane.InstallCRDs].
	CRDs []string

	// Controllers, if there are any, are run by kube-controller-manager: for
	// example "garbagecollector", "namespace", "deployment" and "replicaset".
	// The garbage collector is at work when Start returns, on the CRDs above too. It
	// takes up to 30 seconds to notice one that is installed later.
	Controllers []string

	// APIServerFlags follow kube-apiserver's other flags, as in
	// "--feature-gates=WatchList=false".
	APIServerFlags []string

	// ControllerManagerFlags follow kube-controller-manager's other flags, as in
	// "--node-monitor-grace-period=5s".
	ControllerManagerFlags []string
}

// ControlPlane is a running etcd and kube-apiserver. Its methods are safe for
// concurrent use.
type ControlPlane struct {
	binaries       binaries
	apiServerFlags []string
	dir            string
	releaseDir     func()
	ca             *credentials.Authority
	admin          credentials.KeyPair
	client         *http.Client
	etcdPort       int
	apiPort        int

	mu                sync.Mutex
	stopped           bool
	etcd              *process
	apiServer         *process
	controllerManager *process
}

// Start starts a control plane and returns when it is ready. The context bounds
// only the start: call [ControlPlane.Stop] to end it. If a program is missing,
// the error wraps [ErrNoBinaries] or [ErrNoControllerManager].
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	return start(ctx, opts, freePort)
}

func start(ctx context.Context, opts Options, pickPort func() (int, error)) (*ControlPlane, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	cp := &ControlPlane{apiServerFlags: append([]string(nil), opts.APIServerFlags...)}
	if err := cp.boot(ctx, opts, pickPort); err != nil {
		return nil, errors.Join(fmt.Errorf("start control plane: %w", err), cp.Stop())
	}
	return cp, nil
}

func (cp *ControlPlane) boot(ctx context.Context, opts Options, pickPort func() (int, error)) error {
	crds, err := manifest.ReadCRDs(opts.CRDs...)
	if err != nil {
		return err
	}
	if cp.binaries, err = findBinaries(len(opts.Controllers) > 0); err != nil {
		return err
	}
	if err := cp.prepare(); err != nil {
		return err
	}
	err = onFreePort(pickPort, func(port int) error {
		cp.etcdPort = port
		return cp.startEtcd(ctx)
	})
	if err != nil {
		return err
	}
	err = onFreePort(pickPort, func(port int) error {
		cp.apiPort = port
		return cp.startAPIServer(ctx)
	})
	if err != nil {
		return err
	}
	if err := cp.installCRDs(ctx, crds); err != nil {
		return err
	}
	if len(opts.Controllers) == 0 {
		return nil
	}
	err = onFreePort(pickPort, func(port int) error {
		return cp.startControllerManager(ctx, port, opts)
	})
	if err != nil || !runsCollector(opts.Controllers) {
		return err
	}
	return cp.awaitCollector(ctx)
}

// prepare makes the credentials, and the folder of files that the servers read.
func (cp *ControlPlane) prepare() (err error) {
	if cp.dir, err = os.MkdirTemp("", "controlplane-"); err != nil {
		return err
	}
	cp.releaseDir = removeAtExit(cp.dir)
	if cp.ca, err = credentials.NewAuthority(); err != nil {
		return err
	}
	if cp.admin, err = cp.ca.IssueClient(AdminUser, mastersGroup); err != nil {
		return err
	}
	if cp.client, err = cp.ca.HTTPClient(cp.admin); err != nil {
		return err
	}
	serving, err := cp.ca.IssueServer()
	if err != nil {
		return err
	}
	_, tokenKey, err := credentials.NewKey()
	if err != nil {
		return err
	}
	return errors.Join(
		cp.write(caFile, cp.ca.PEM()),
		cp.write(servingCertFile, serving.Cert),
		cp.write(servingKeyFile, serving.Key),
		cp.write(tokenKeyFile, tokenKey),
		cp.write(auditPolicyFile, []byte(auditPolicy)),
	)
}

func (cp *ControlPlane) path(name string) string { return filepath.Join(cp.dir, name) }

func (cp *ControlPlane) write(name string, data []byte) error {
	return os.WriteFile(cp.path(name), data, 0o600)
}

// Config returns a new configuration for [AdminUser], who may do anything. It
// has no client-side rate limit.
func (cp *ControlPlane) Config() *rest.Config { return cp.configFor(cp.admin) }

// StopAPIServer kills kube-apiserver, as a crash would: open connections break
// and new ones are refused. It does nothing if the server is down already.
func (cp *ControlPlane) StopAPIServer() error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.client.CloseIdleConnections()
	return cp.apiServer.kill()
}

// StartAPIServer starts kube-apiserver again, with the same address, data and
// users, and returns when it is ready. It does nothing if the server is up.
func (cp *ControlPlane) StartAPIServer(ctx context.Context) error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.stopped {
		return errStopped
	}
	if cp.apiServer.running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	return cp.startAPIServer(ctx)
}

// Stop ends the servers, waits for them and removes their files. The goroutines
// behind any client's connections end with them. Further calls do nothing.
func (cp *ControlPlane) Stop() error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.stopped || cp.dir == "" {
		return nil
	}
	cp.stopped = true
	if cp.client != nil {
		cp.client.CloseIdleConnections()
	}
	defer cp.releaseDir()
	return errors.Join(cp.controllerManager.kill(), cp.apiServer.kill(), cp.etcd.kill(), os.RemoveAll(cp.dir))
}
