package ktest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// installCRDs reads the files only without faults, since Explore's other runs would
// spend much of their time parsing a large one again.
func (e *Env) installCRDs() {
	e.t.Helper()
	tr := e.trial
	if tr != nil && tr.clean != nil {
		for _, definition := range tr.clean.definitions {
			e.postCRD(definition)
		}
		return
	}
	if e.must(e.server.InstallCRDs(e.settings.crds...)); tr == nil {
		return
	}
	for _, crd := range e.storedObjects() {
		if crd.GetKind() != "CustomResourceDefinition" {
			continue
		}
		data, err := json.Marshal(map[string]any{
			"apiVersion": crd.GetAPIVersion(), "kind": crd.GetKind(), "spec": crd.Object["spec"],
			"metadata": map[string]any{"name": crd.GetName(), "labels": crd.GetLabels(), "annotations": crd.GetAnnotations(), "finalizers": crd.GetFinalizers()},
		})
		e.must(err)
		tr.definitions = append(tr.definitions, data)
	}
}

// postCRD uses no client, which would decode the answer.
func (e *Env) postCRD(definition []byte) {
	e.t.Helper()
	url := e.config.Host + "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldManager=InstallCRDs"
	req, err := http.NewRequestWithContext(e.ctx, http.MethodPost, url, bytes.NewReader(definition))
	e.must(err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := e.server.RoundTrip(req)
	e.must(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		answer, _ := io.ReadAll(resp.Body) // It is in memory.
		e.t.Fatalf("ktest: a CRD of the clean run was refused in this one: %s", answer)
	}
}
