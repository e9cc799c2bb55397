package serviceaccount

import (
	"bytes"
	"context"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Tokens returns the Setup of the controller "serviceaccount/tokens". It fills
// each Secret of type kubernetes.io/service-account-token, and deletes it when
// its account is gone. Either file may be "".
func Tokens(keyFile, caFile string) func(*controller.Manager) error {
	return func(m *controller.Manager) (err error) {
		r := &tokens{
			accounts: watchAccounts(m),
			// The server does the filtering, so no other Secret enters this process.
			secrets: controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.Secret]{
				Fields: fields.OneTermEqualSelector("type", string(corev1.SecretTypeServiceAccountToken)),
			}),
		}
		if keyFile != "" {
			if r.signer, err = readSigner(keyFile); err != nil {
				return fmt.Errorf("settings.service-account-private-key-file: %w", err)
			}
		}
		if r.rootCA, err = readRootCA(caFile, m.RESTConfig()); err != nil {
			return fmt.Errorf("settings.root-ca-file: %w", err)
		}
		_, err = controller.New(m, controller.Config[*corev1.Secret]{Name: "serviceaccount/tokens", For: r.secrets, Reconciler: r, Unsharded: true})
		return err
	}
}

type tokens struct {
	accounts *controller.Kind[*corev1.ServiceAccount]
	secrets  *controller.Kind[*corev1.Secret]
	signer   *signer
	rootCA   []byte
}

func (r *tokens) Reconcile(ctx context.Context, secret *corev1.Secret) error {
	account, err := accountOf(ctx, r.accounts, secret)
	if err != nil || account != nil && r.filled(secret) {
		return err
	}
	// An account and its Secret often come in one manifest, and either event can be
	// the first. So the server is asked before anything is signed or deleted.
	if account, err = accountOf(ctx, r.accounts.Live(), secret); err != nil {
		return err
	} else if account == nil {
		logr.FromContextOrDiscard(ctx).Info("Deleting the Secret, since its ServiceAccount does not exist",
			"account", secret.Annotations[corev1.ServiceAccountNameKey], "accountUID", secret.Annotations[corev1.ServiceAccountUIDKey])
		return r.secrets.Delete(ctx, secret)
	}
	_, err = r.secrets.Update(ctx, secret, func(secret *corev1.Secret) error { return r.fill(secret, account) })
	if verdict := errors.Classify(err); verdict.Failed && !verdict.Retries() {
		reconcile.Warning(ctx, "TokenNotIssued", "%v", err)
	}
	return err
}

// accountOf returns nil if the Secret's account is gone. A namesake is another account.
func accountOf(ctx context.Context, accounts *controller.Kind[*corev1.ServiceAccount], secret *corev1.Secret) (*corev1.ServiceAccount, error) {
	name := secret.Annotations[corev1.ServiceAccountNameKey]
	if len(validation.IsDNS1123Subdomain(name)) > 0 { // The server checks only that there is one.
		return nil, nil
	}
	account, err := accounts.Get(ctx, secret.Namespace, name)
	if apierrors.IsNotFound(err) || err == nil && !belongs(secret, account) {
		return nil, nil
	}
	return account, err
}

func belongs(secret *corev1.Secret, account *corev1.ServiceAccount) bool {
	uid := secret.Annotations[corev1.ServiceAccountUIDKey]
	return secret.Annotations[corev1.ServiceAccountNameKey] == account.Name && (uid == "" || uid == string(account.UID))
}

func (r *tokens) filled(secret *corev1.Secret) bool {
	return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0 && len(secret.Data[corev1.ServiceAccountNamespaceKey]) > 0 &&
		(len(r.rootCA) == 0 || bytes.Equal(secret.Data[corev1.ServiceAccountRootCAKey], r.rootCA))
}

// fill never replaces a token, since the server accepts only the one that is in the Secret.
func (r *tokens) fill(secret *corev1.Secret, account *corev1.ServiceAccount) (err error) {
	needsToken := len(secret.Data[corev1.ServiceAccountTokenKey]) == 0
	switch {
	case r.filled(secret) || !belongs(secret, account): // It has changed since the pass began.
		return nil
	case ptr.Deref(secret.Immutable, false):
		return errors.Permanent(errors.New("the Secret is immutable; create it without that field"))
	case needsToken && r.signer == nil:
		return errors.Permanent(errors.New("there is no key to sign with; set service-account-private-key-file"))
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if needsToken {
		if secret.Data[corev1.ServiceAccountTokenKey], err = r.signer.token(account, secret.Name); err != nil {
			return err
		}
	}
	if len(secret.Data[corev1.ServiceAccountNamespaceKey]) == 0 {
		secret.Data[corev1.ServiceAccountNamespaceKey] = []byte(secret.Namespace)
	}
	if len(r.rootCA) > 0 {
		secret.Data[corev1.ServiceAccountRootCAKey] = r.rootCA
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountUIDKey, string(account.UID))
	return nil
}
