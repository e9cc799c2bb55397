package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// cloud is what the controller needs of a provider. Both calls are safe to repeat.
type cloud interface {
	// Ensure creates or updates a database. The endpoint is empty until that is available.
	Ensure(ctx context.Context, id string, sizeGB int32, password string) (endpoint string, err error)
	// Delete succeeds also if there is no such database.
	Delete(ctx context.Context, id string) error
}

var errShrink = errors.New("a database cannot shrink")

// instance is a database as the stand-in keeps it.
type instance struct {
	SizeGB   int32
	Password string
	ReadyAt  time.Time
}

// ensure takes three seconds to make or grow a database.
func (in *instance) ensure(id string, sizeGB int32, password string) (endpoint string, err error) {
	if sizeGB < in.SizeGB {
		return "", fmt.Errorf("%w: it has %d GB", errShrink, in.SizeGB)
	} else if sizeGB > in.SizeGB {
		in.ReadyAt = time.Now().Add(3 * time.Second)
	}
	in.SizeGB, in.Password = sizeGB, password
	if time.Now().Before(in.ReadyAt) {
		return "", nil
	}
	return id + ".db.example.com:5432", nil
}

// folder stands in for a cloud, with one file for each database.
type folder struct{ dir string }

func (f *folder) Ensure(_ context.Context, id string, sizeGB int32, password string) (string, error) {
	var in instance
	path := filepath.Join(f.dir, id)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &in)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(f.dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", path, err)
	}
	endpoint, err := in.ensure(id, sizeGB, password)
	if err != nil {
		return "", err
	}
	if data, err = json.Marshal(in); err != nil {
		return "", err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return "", err
	}
	return endpoint, os.Rename(path+".new", path) // A crash leaves no half file.
}

func (f *folder) Delete(_ context.Context, id string) error {
	path := filepath.Join(f.dir, id)
	return errors.Join(os.RemoveAll(path+".new"), os.RemoveAll(path))
}
