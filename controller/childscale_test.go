package controller_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// brood is a running controller whose one object, a ServiceAccount, has many ConfigMaps as children.
type brood struct {
	client typedv1.CoreV1Interface
	passes atomic.Int64
	// round is the owner's annotation as of the last complete pass, and mark that of the last child.
	round, mark atomic.Value
}

func startBrood(b *testing.B, size int, mode controller.Mode, handle func(*mapKind) *mapKind) *brood {
	b.Helper()
	server := apiserver.New(apiserver.Options{})
	config := server.Config()
	config.QPS = -1
	f := &brood{client: kubernetes.NewForConfigOrDie(config).CoreV1()}
	_, err := f.client.ServiceAccounts("default").Create(b.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
	noError(b, err)
	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	noError(b, err)
	maps := handle(controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: mode}))
	_, err = controller.New(m, controller.Config[*corev1.ServiceAccount]{
		Name: "brood", For: controller.Watch[*corev1.ServiceAccount](m, corev1.AddToScheme),
		Reconciler: reconcile.Func[*corev1.ServiceAccount](func(ctx context.Context, owner *corev1.ServiceAccount) (err error) {
			if owner.Name != "owner" {
				return nil
			}
			maps.Prune(ctx)
			var child *corev1.ConfigMap
			for i := range size {
				if child, _, err = maps.Apply(ctx, configMap(fmt.Sprint("child-", i), "round", "r"+owner.Annotations["round"])); err != nil {
					return err
				}
			}
			f.passes.Add(1)
			f.round.Store(owner.Annotations["round"])
			f.mark.Store(child.Annotations["round"])
			return nil
		}),
	})
	noError(b, err)
	done := make(chan error)
	go func() { done <- m.Run(b.Context()) }()
	b.Cleanup(func() {
		<-done
		server.Close()
	})
	await(b, &f.round, "")
	return f
}

func await(b *testing.B, value *atomic.Value, want string) {
	b.Helper()
	noError(b, wait.PollUntilContextTimeout(b.Context(), 5*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return value.Load() == want, nil }))
}

// measure reports the passes and the CPU time of each round, that of the in-memory server included.
func (f *brood) measure(b *testing.B, run func(round string, annotate []byte)) {
	b.Helper()
	cpu := func() float64 {
		runtime.GC() // It brings the figure up to date.
		sample := []metrics.Sample{{Name: "/cpu/classes/user:cpu-seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64()
	}
	f.passes.Store(0)
	before := cpu()
	for round := 0; b.Loop(); round++ {
		run(strconv.Itoa(round), fmt.Appendf(nil, `{"metadata":{"annotations":{"round":"%d"}}}`, round))
	}
	b.ReportMetric((cpu()-before)*1000/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(f.passes.Load())/float64(b.N), "passes/op")
}

// Another writer edits each child of one owner in turn, 200 a second, so read cpu-ms/op and not ns/op.
func BenchmarkBurstOfChildEditsScales(b *testing.B) {
	for _, filtered := range []bool{false, true} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("When=%v/%d", filtered, size), func(b *testing.B) {
				last := fmt.Sprint("child-", size-1)
				f := startBrood(b, size, controller.Full, func(k *mapKind) *mapKind {
					if !filtered {
						return k
					}
					return k.When(func(_, after *corev1.ConfigMap) bool { return after.Name == last })
				})
				f.measure(b, func(round string, annotate []byte) {
					pace := rate.NewLimiter(200, 1)
					for i := range size {
						noError(b, pace.Wait(b.Context()))
						_, err := f.client.ConfigMaps("default").Patch(b.Context(), fmt.Sprint("child-", i), types.MergePatchType, annotate, metav1.PatchOptions{})
						noError(b, err)
					}
					await(b, &f.mark, round)
				})
			})
		}
	}
}

// One pass changes the contents of every child.
func BenchmarkChangingMetadataOnlyChildrenScales(b *testing.B) {
	for _, size := range []int{500, 5000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			f := startBrood(b, size, controller.MetadataOnly, func(k *mapKind) *mapKind { return k })
			f.measure(b, func(round string, annotate []byte) {
				_, err := f.client.ServiceAccounts("default").Patch(b.Context(), "owner", types.MergePatchType, annotate, metav1.PatchOptions{})
				noError(b, err)
				await(b, &f.round, round)
			})
		})
	}
}
