package coremanager_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestEachActiveNamespaceHasADefaultAccount(t *testing.T) {
	onBoth(t, "serviceaccount", func(t testing.TB, env *ktest.Env) {
		start(env)
		name := env.Namespace() + "-2"
		ktest.Create(env, namespace(name))
		first := ktest.Get[*corev1.ServiceAccount](env, name+"/default")
		ktest.Delete[*corev1.ServiceAccount](env, name+"/default")
		equal(t, "replaced", ktest.Get[*corev1.ServiceAccount](env, name+"/default").UID != first.UID, true)

		ktest.Edit(env, name+"/default", func(a *corev1.ServiceAccount) { a.Finalizers = []string{"example.com/hold"} })
		ktest.Delete[*corev1.Namespace](env, name)
		ktest.Delete[*corev1.ServiceAccount](env, name+"/default")
		env.ClearHistory()
		ktest.Edit(env, name+"/default", func(a *corev1.ServiceAccount) { a.Finalizers = nil })
		equal(t, "exists in a namespace that is going", ktest.Exists[*corev1.ServiceAccount](env, name+"/default"), false)
	})
}

func TestNamespacesThatAreNotWatchedAreLeftAlone(t *testing.T) {
	inMemory(t, "serviceaccount", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, namespace("shop"))
		start(env)
		equal(t, "accounts", len(ktest.List[*corev1.ServiceAccount](env)), 1)
		for _, pass := range env.Passes() {
			equal(t, "the error for "+pass.Name, pass.Err, nil)
		}
	}, ktest.ManagerOptions(controller.Options{Controllers: []string{"serviceaccount"}, Namespaces: []string{"shop"}}))
}

func TestTheRealServerAcceptsTokensOfEachAlgorithm(t *testing.T) {
	t.Parallel()
	for algorithm, keyFile := range keyFiles {
		t.Run(algorithm, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				start(env, func(s *coremanager.Settings) { s.PrivateKeyFile = keyFile })
				account := ktest.Create(env, sample.Account("robot"))
				secret := ktest.Create(env, sample.TokenSecret("token", "robot"))
				review := must(env.Clientset().AuthenticationV1().TokenReviews().Create(env.Context(), &authenticationv1.TokenReview{
					Spec: authenticationv1.TokenReviewSpec{Token: string(secret.Data["token"])},
				}, metav1.CreateOptions{}))
				equal(t, "error", review.Status.Error, "")
				equal(t, "user", review.Status.User.Username, "system:serviceaccount:"+env.Namespace()+":robot")
				equal(t, "UID", review.Status.User.UID, string(account.UID))
				equal(t, "ca.crt", string(secret.Data["ca.crt"]), string(env.Config().CAData))
			}, append(only("serviceaccount"), ktest.OnCluster(&plane))...)
		})
	}
}

func aTokenLivesAsLongAsItsAccount(t testing.TB, env *ktest.Env) {
	start(env)
	account := ktest.Create(env, sample.Account("robot"))
	secret := ktest.Create(env, sample.TokenSecret("token", "robot"))
	equal(t, "parts of the token", len(strings.Split(string(secret.Data["token"]), ".")), 3)
	equal(t, "namespace", string(secret.Data["namespace"]), env.Namespace())
	equal(t, "UID", secret.Annotations[corev1.ServiceAccountUIDKey], string(account.UID))
	ktest.Create(env, sample.With(sample.TokenSecret("opaque", "robot"), func(s *corev1.Secret) { s.Type = corev1.SecretTypeOpaque }))
	ktest.Create(env, sample.TokenSecret("stray", "nobody"))
	ktest.Delete[*corev1.ServiceAccount](env, "robot")
	left := ktest.List[*corev1.Secret](env)
	if len(left) != 1 || left[0].Name != "opaque" || len(left[0].Data) > 0 {
		t.Errorf("Secrets = %v, want only the opaque one, still empty", left)
	}
}

func TestATokenLivesAsLongAsItsAccount(t *testing.T) {
	onBoth(t, "serviceaccount", aTokenLivesAsLongAsItsAccount)
}

func TestANamesakeOfAnAccountInheritsNoToken(t *testing.T) {
	onBoth(t, "serviceaccount", func(t testing.TB, env *ktest.Env) {
		start(env)
		ktest.Create(env, sample.Account("robot"))
		ktest.Create(env, sample.TokenSecret("old", "robot"))
		ktest.Create(env, sample.TokenSecret("odd", "no/such name"))
		release := env.HoldWatch("serviceaccounts")
		ktest.Delete[*corev1.ServiceAccount](env, "robot")
		namesake := ktest.Create(env, sample.Account("robot"))
		ktest.Create(env, sample.TokenSecret("new", "robot"))
		ktest.Create(env, sample.Account("unheard-of"))
		early := ktest.Create(env, sample.TokenSecret("early", "unheard-of"))
		release()
		equal(t, "a Secret that overtook its account is filled", len(early.Data["token"]) > 0, true)
		equal(t, "the new Secret's account", ktest.Get[*corev1.Secret](env, "new").Annotations[corev1.ServiceAccountUIDKey], string(namesake.UID))
		equal(t, "the old Secret exists", ktest.Exists[*corev1.Secret](env, "old"), false)
		equal(t, "logged", logged(env, "no/such name"), true)
		equal(t, "the odd Secret exists", ktest.Exists[*corev1.Secret](env, "odd"), false)
	})
}

func TestANewRootCAIsHandedOutWithTheOldToken(t *testing.T) {
	inMemory(t, "serviceaccount", func(t testing.TB, env *ktest.Env) {
		start(env)
		token := string(ktest.Create(env, sample.TokenSecret("token", "default")).Data["token"])
		env.Stop()
		certificates, key, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
		equal(t, "error", err, nil)
		file := filepath.Join(t.TempDir(), "ca.pem")
		equal(t, "error", os.WriteFile(file, append(key, certificates...), 0o600), nil)
		start(env, func(s *coremanager.Settings) { s.RootCAFile, s.PrivateKeyFile = file, keyFiles["ES256"] })
		secret := ktest.Get[*corev1.Secret](env, "token")
		equal(t, "ca.crt, without the file's key", string(secret.Data["ca.crt"]), string(certificates))
		equal(t, "token", string(secret.Data["token"]), token)
	})
}

func TestASecretThatCannotBeFilledSaysWhy(t *testing.T) {
	inMemory(t, "serviceaccount", func(t testing.TB, env *ktest.Env) {
		start(env, func(s *coremanager.Settings) { s.PrivateKeyFile = "" })
		ktest.Create(env, sample.TokenSecret("token", "default"))
		equal(t, "Event", hasEvent(env, "TokenNotIssued", "set service-account-private-key-file"), true)
		ktest.Create(env, sample.With(sample.TokenSecret("frozen", "default"), func(s *corev1.Secret) { s.Immutable = new(true) }))
		equal(t, "Event", hasEvent(env, "TokenNotIssued", "immutable"), true)
	})
}
