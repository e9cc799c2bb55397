package httpapi

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// tableOf returns what kubectl prints.
func (c encoder) tableOf(page *registry.Page) *metav1.Table {
	t := &metav1.Table{TypeMeta: metaType("Table"), ListMeta: page.ListMeta, Rows: []metav1.TableRow{}}
	t.ColumnDefinitions = []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
	for _, column := range c.kind.Columns {
		t.ColumnDefinitions = append(t.ColumnDefinitions, column.TableColumnDefinition)
	}
	for _, e := range page.Items {
		row := metav1.TableRow{Cells: []any{e.Object.GetName()}}
		for _, column := range c.kind.Columns {
			row.Cells = append(row.Cells, cell(column, e.Unstructured(c.kind).Object))
		}
		switch c.include {
		case metav1.IncludeNone:
		case metav1.IncludeObject:
			row.Object.Raw = e.JSON(c.kind)
		default:
			row.Object.Object = metadataOf(e)
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// cell returns the first value at a column's path, or nil.
func cell(column kinds.Column, object map[string]any) any {
	path := jsonpath.New(column.Name).AllowMissingKeys(true)
	if path.Parse("{"+column.JSONPath+"}") != nil {
		return nil
	}
	results, err := path.FindResults(object)
	if err != nil || len(results) == 0 || len(results[0]) == 0 {
		return nil
	}
	value := results[0][0].Interface()
	switch column.Type {
	case "string":
		var text strings.Builder
		if path.PrintResults(&text, results[0][:1]) != nil {
			return nil
		}
		return text.String()
	case "date":
		text, _ := value.(string)
		when, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return "<invalid>"
		}
		return table.ConvertToHumanReadableDateType(metav1.NewTime(when))
	}
	return value
}
