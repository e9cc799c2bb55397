package httpapi

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// bodyLimit is the real server's.
const bodyLimit = 3 << 20

func readBody(req *http.Request) (body registry.Body, err error) {
	mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	body.MediaType = strings.TrimSpace(mediaType)
	if req.Body == nil {
		return body, nil
	}
	if body.Data, err = io.ReadAll(io.LimitReader(req.Body, bodyLimit+1)); err != nil {
		return body, apierrors.NewBadRequest("reading the request: " + err.Error())
	}
	if len(body.Data) > bodyLimit {
		return body, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", bodyLimit))
	}
	return body, nil
}

func readQuery(req *http.Request, options runtime.Object) error {
	if err := metascheme.ParameterCodec.DecodeParameters(req.URL.Query(), metav1.SchemeGroupVersion, options); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func invalidOptions(kind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

func listOptions(req *http.Request) (*internalversion.ListOptions, error) {
	options := &internalversion.ListOptions{}
	if err := readQuery(req, options); err != nil {
		return nil, err
	}
	return options, invalidOptions("ListOptions", listvalidation.ValidateListOptions(options, true))
}

// readWriteOptions reads the options of a create, an update or a patch into q.
func readWriteOptions(req *http.Request, q *registry.Request, patchType types.PatchType) error {
	var o metav1.PatchOptions
	if err := readQuery(req, &o); err != nil {
		return err
	}
	q.Manager, q.FieldValidation = cmp.Or(o.FieldManager, q.Manager), o.FieldValidation
	q.DryRun, q.Force = len(o.DryRun) > 0, o.Force != nil && *o.Force
	switch q.Verb {
	case "create":
		return invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(&metav1.CreateOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}))
	case "update":
		return invalidOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(&metav1.UpdateOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}))
	}
	return invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(&o, patchType))
}

func deleteOptions(req *http.Request, body registry.Body) (*metav1.DeleteOptions, error) {
	options := &metav1.DeleteOptions{}
	var err error
	switch {
	case len(body.Data) == 0:
		err = readQuery(req, options)
	case body.MediaType == runtime.ContentTypeProtobuf:
		// Clients label DeleteOptions with any group, so the label is not read.
		var envelope runtime.Unknown
		if _, _, err = protobufCodec().Decode(body.Data, nil, &envelope); err == nil {
			err = options.Unmarshal(envelope.Raw)
		}
	default:
		err = yaml.Unmarshal(body.Data, options)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("reading DeleteOptions: " + err.Error())
	}
	return options, invalidOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(options))
}
