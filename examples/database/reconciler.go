package main

import (
	"context"
	"crypto/rand"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"

	"github.com/evenkeel-dev/evenkeel/examples/database/internal/v1alpha1"
)

type reconciler struct {
	cloud   cloud
	secrets *controller.Kind[*corev1.Secret]
}

func setup(c cloud) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		// Of the cluster's other Secrets, only the metadata is cached.
		onDemand := controller.WatchOptions[*corev1.Secret]{Mode: controller.OnDemand}
		r := &reconciler{cloud: c, secrets: controller.Watch(m, corev1.AddToScheme, onDemand)}
		_, err := controller.New(m, controller.Config[*v1alpha1.Database]{
			Name:       "database",
			For:        controller.Watch[*v1alpha1.Database](m, v1alpha1.AddToScheme),
			Reconciler: r,
			Finalizer:  finalizer.New("cloud.example.com/database", r.cleanup),
			Conditions: func(db *v1alpha1.Database) *[]metav1.Condition { return &db.Status.Conditions },
		})
		return err
	}
}

func (r *reconciler) Reconcile(ctx context.Context, db *v1alpha1.Database) error {
	password, err := r.password(ctx, db)
	if err != nil {
		return err
	}
	endpoint, err := r.cloud.Ensure(ctx, string(db.UID), db.Spec.SizeGB, password)
	if errors.Is(err, errShrink) {
		return errors.WithReason(errors.Permanent(err), "CannotShrink")
	} else if err != nil {
		return err
	}
	db.Status.Endpoint = endpoint
	if endpoint == "" {
		reconcile.Again(ctx, 2*time.Second)
		return errors.Waiting("Provisioning", "the cloud is preparing %d GB", db.Spec.SizeGB)
	}
	reconcile.Again(ctx, time.Minute) // No watch tells of a change in the cloud.
	return nil
}

// password returns the password in db's Secret, which it makes if need be.
func (r *reconciler) password(ctx context.Context, db *v1alpha1.Database) (string, error) {
	name, password := db.Name+"-credentials", rand.Text()
	old, err := r.secrets.Get(ctx, db.Namespace, name)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	} else if err == nil && len(old.Data["password"]) > 0 {
		password = string(old.Data["password"])
	}
	_, _, err = r.secrets.Apply(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		StringData: map[string]string{"username": "admin", "password": password},
	})
	return password, err
}

func (r *reconciler) cleanup(ctx context.Context, db *v1alpha1.Database) error {
	return r.cloud.Delete(ctx, string(db.UID)) // The Secret goes with its owner.
}
