package settings

import (
	"fmt"
	"strings"

	"github.com/readyhost/readyhost/internal/synth/text"
)

// values holds properties by their paths. The open ones hold tokens. Only they go to CDK to be resolved, since each
// value that crosses to Node and back adds to the time of synth.
type values struct{ known, open map[string]any }

func newValues() values { return values{map[string]any{}, map[string]any{}} }

// add takes a value as jsii returns it.
func (v values) add(path string, value any) {
	switch typed := value.(type) {
	case map[string]any:
		v.known[path] = "an object"
		for key, item := range typed {
			if text.HasToken(key) {
				// The token's name changes with unrelated code, and so must be in no path.
				v.open[path] = value
			} else {
				v.add(fmt.Sprintf("%s.%q", path, key), item)
			}
		}
	case []any:
		if isListToken(typed) {
			v.open[path] = value
			return
		}
		v.known[path] = "a list"
		for i, item := range typed {
			v.add(fmt.Sprint(path, ".", i), item)
		}
	case nil, bool, string, float64:
		if text.HasToken(fmt.Sprint(value)) {
			v.open[path] = value
		} else {
			v.known[path] = value
		}
	default:
		v.open[path] = value
	}
}

func isListToken(list []any) bool {
	if len(list) != 1 {
		return false
	}
	first, _ := list[0].(string)
	return strings.HasPrefix(first, "#{Token[")
}
