package compute

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The package's files, in the order in which they build on each other. A file uses only those before it.
var (
	checkedProps = []string{
		"values.go", "image.go", "image_origin.go", "custom_image.go", "volume.go", "size.go",
		"volume_performance.go", "spec_key.go", "spec_scripts.go",
		"spec_healing.go", "spec_placement.go", "spec_options.go", "spec_disks.go",
		"spec_lasting.go", "spec_market.go", "spec_balancer.go", "spec_boot.go", "spec.go", "spec_host.go", "spec_group.go",
		"spec_imported.go",
	}
	parts = []string{
		"tags.go", "identity.go", "lasting.go", "base.go", "balancer.go", "serving.go", "serving_attach.go",
		"launch_template.go", "launch.go", "launch_finish.go", "launch_options.go",
		"launch_volumes.go", "image_user_data.go", "script_inputs.go",
		"launch_inputs.go", "launch_host.go", "launch_group.go", "instance.go", "pool_image.go",
		"pool_scaling.go", "pool_additions.go", "pool.go", "serving_members.go",
	}
	constructFiles = []string{"host.go", "group.go", "imported.go", "metrics.go", "targets.go"}
)

func TestFilesDependOneWayAndCheckingCreatesNothing(t *testing.T) {
	order := slices.Concat(checkedProps, parts, constructFiles)
	positions := token.NewFileSet()
	files := parsePackage(t, positions)
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	pkg, err := (&types.Config{Importer: compiledImports(t, positions)}).Check("compute", positions, files, info)
	if err != nil {
		t.Fatal(err)
	}
	fileOf := func(at token.Pos) string { return positions.Position(at).Filename }
	for _, file := range files {
		if !slices.Contains(order, fileOf(file.Pos())) {
			t.Errorf("%s has no place in this test's lists", fileOf(file.Pos()))
		}
	}

	props := publicData(pkg)
	for use, object := range info.Uses {
		user := fileOf(use.Pos())
		at := positions.Position(use.Pos())
		_, isFunction := object.(*types.Func)
		switch {
		case object.Pkg() != pkg:
			if isFunction && strings.HasPrefix(object.Name(), "New") && slices.Contains(checkedProps, user) {
				t.Errorf("%s: checking props calls %s, and must create nothing", at, object.Name())
			}
		case props[object]:
		case slices.Index(order, fileOf(object.Pos())) > slices.Index(order, user):
			t.Errorf("%s: %s is from %s, which comes later", at, object.Name(), fileOf(object.Pos()))
		}
	}
}

// publicData returns the exported structs that have no methods, and their fields. These are the props, which stand
// beside their construct for the reader's sake, and which any file may read.
func publicData(pkg *types.Package) map[types.Object]bool {
	data := map[types.Object]bool{}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		shape, isStruct := object.Type().Underlying().(*types.Struct)
		if object.Exported() && isStruct && types.NewMethodSet(types.NewPointer(object.Type())).Len() == 0 {
			data[object] = true
			for field := range shape.Fields() {
				data[field] = true
			}
		}
	}
	return data
}

func parsePackage(t *testing.T, positions *token.FileSet) (files []*ast.File) {
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

// compiledImports reads what the compiler has already made of the package's imports.
func compiledImports(t *testing.T, positions *token.FileSet) types.Importer {
	listed, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	return importer.ForCompiler(positions, "gc", open)
}
