package builtin

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

// matchEnvironment is what the match condition of a webhook can use. A server
// accepts new expressions only if the release before its own could run them.
var matchEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 33)).NewExpressionsEnv().Extend(
		cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType),
		cel.Variable("request", cel.DynType), cel.Variable("namespaceObject", cel.DynType),
		cel.Variable("authorizer", library.AuthorizerType), cel.Variable("authorizer.requestResource", library.ResourceCheckType),
	)
})

func matchExpression(expression string) []string {
	env, err := matchEnvironment()
	if err != nil {
		return []string{err.Error()}
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return []string{"compilation failed: " + issues.String()}
	}
	// A real server knows the types of the request's fields. Here any of them may be a bool.
	result := ast.OutputType()
	return unless(result.IsExactType(cel.BoolType) || result.IsExactType(cel.DynType) && strings.Contains(expression, "request."), "must evaluate to bool")
}
