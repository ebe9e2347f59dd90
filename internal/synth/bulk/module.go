// Package bulk does in one round trip to Node what CDK's Go bindings do in several.
//
// It loads bulk.js into CDK's own Node process, as a jsii module. That is how Go loads every construct library.
package bulk

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "embed"
	"sync"

	"github.com/aws/jsii-runtime-go/runtime"
)

// These are also in the two JSON files. jsii caches a module by its content, so a change needs no new version.
const (
	moduleName    = "readyhost-bulk"
	moduleVersion = "1.0.0"
)

var (
	//go:embed bulk.js
	script []byte
	//go:embed package.json
	manifest []byte
	// assembly tells jsii what the script exports. The other fields in it are those that jsii requires.
	//
	//go:embed assembly.json
	assembly []byte
)

// call runs one of the functions in bulk.js. CDK must be loaded, as it is once there is a construct to pass.
func call[Result any](name string, values ...any) (result Result) {
	runtime.Load(moduleName, moduleVersion, tarball()) // jsii remembers that it has.
	runtime.StaticInvoke(moduleName+".Bulk", "call", []any{name, values}, &result)
	return result
}

// tarball packs the module as npm would.
var tarball = sync.OnceValue(func() []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, file := range []struct {
		name    string
		content []byte
	}{{".jsii", assembly}, {"package.json", manifest}, {"bulk.js", script}} {
		header := &tar.Header{Name: "package/" + file.name, Mode: 0o644, Size: int64(len(file.content))}
		// Writing to memory cannot fail.
		_ = archive.WriteHeader(header)
		_, _ = archive.Write(file.content)
	}
	_ = archive.Close()
	_ = zipped.Close()
	return packed.Bytes()
})
