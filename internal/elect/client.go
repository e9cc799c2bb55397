package elect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
)

// client reads and writes one Lease. It speaks plain HTTP, so that no rate
// limiter or hidden retry stands between the elector and the server.
type client struct {
	http            *http.Client
	dialer          *connrotation.Dialer
	stopDialing     context.CancelFunc
	leases          *url.URL
	namespace, name string
	timeout         time.Duration
	// rule, if set, is the RBAC rule that errors suggest for any missing permission, in
	// place of one with a single verb.
	rule string
}

func newClient(config *rest.Config, o Options) (*client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent()) + "/leader-election"
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	if server.Path == "" {
		server.Path = "/"
	}
	c := &client{
		leases:    server.JoinPath("apis/coordination.k8s.io/v1/namespaces", o.Namespace, "leases"),
		namespace: o.Namespace,
		name:      o.Name,
		timeout:   o.RenewDeadline / 2, // A renewal that hangs leaves time for another.
	}

	// A dialer of our own keeps the transport out of client-go's shared pool.
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: c.timeout, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	open, stop := context.WithCancel(context.Background())
	c.dialer, c.stopDialing = dialer, stop
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		// net/http lets a dial outlive its request, and so it would outlive Run.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		conn, err := dialer.DialContext(ctx, network, address)
		if err == nil && open.Err() != nil {
			conn.Close()
			return nil, net.ErrClosed
		}
		return conn, err
	}
	c.http, err = rest.HTTPClientFor(config)
	return c, err
}

func (c *client) close() {
	c.stopDialing()
	c.dialer.CloseAll()
	c.http = nil // client-go's reloader of certificate files stops when this is garbage collected.
}

// get returns the newest version of the Lease, or nil if there is none.
func (c *client) get(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := c.exchange(ctx, http.MethodGet, nil, nil)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return lease, c.explain("get", err)
}

// put stores lease if its resourceVersion is current, and otherwise fails with a
// conflict. A PUT creates a missing Lease whatever the resourceVersion, so only the UID
// keeps an update from recreating a deleted one.
func (c *client) put(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	return c.store(ctx, lease, nil)
}

func (c *client) store(ctx context.Context, lease *coordinationv1.Lease, query url.Values) (*coordinationv1.Lease, error) {
	lease.APIVersion, lease.Kind = "coordination.k8s.io/v1", "Lease"
	lease.Namespace, lease.Name = c.namespace, c.name
	lease.ManagedFields = nil // The server keeps its own.
	verb := "update"
	if lease.ResourceVersion == "" {
		// No object has this resourceVersion, so the request can only create. Unlike a POST it
		// has the Lease's name in the URL, which a Role with resourceNames needs.
		verb, lease.ResourceVersion = "create", "1"
	}
	body, err := json.Marshal(lease)
	if err != nil {
		return nil, c.explain(verb, err)
	}
	stored, err := c.exchange(ctx, http.MethodPut, query, body)
	return stored, c.explain(verb, err)
}

// isConflict reports whether a put failed because someone else had changed or created the Lease.
func isConflict(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (c *client) exchange(ctx context.Context, method string, query url.Values, body []byte) (*coordinationv1.Lease, error) {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	lease := new(coordinationv1.Lease)
	to := c.leases.JoinPath(c.name)
	to.RawQuery = query.Encode()
	response, err := c.send(limited, method, to, body)
	if err == nil {
		defer response.Close()
		err = json.NewDecoder(response).Decode(lease)
	}
	switch {
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		// HTTP/2 would send the next request down the same dead connection.
		c.dialer.CloseAll()
		return nil, fmt.Errorf("no answer within %v", c.timeout)
	case err != nil:
		return nil, err
	case lease.Name != c.name || lease.ResourceVersion == "":
		return nil, errors.New("the response is not that Lease")
	}
	return lease, nil
}

// send returns the body of a successful response.
func (c *client) send(ctx context.Context, method string, to *url.URL, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // The URL only repeats what explain says.
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var status metav1.Status
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&status) != nil || status.Kind != "Status" {
		// Not an API error, so that a proxy's 404 is not taken for a missing Lease.
		return nil, fmt.Errorf("the response was HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil, notfound.Check(&apierrors.StatusError{ErrStatus: status}, c.namespace, c.name)
}
