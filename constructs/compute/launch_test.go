package compute

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

func TestMain(m *testing.M) {
	defer jsii.Close()
	m.Run()
}

var (
	hostPropsType  = reflect.TypeFor[ComputeHostProps]()
	groupPropsType = reflect.TypeFor[SpotHostGroupProps]()
)

func hasField(props reflect.Type, name string) bool {
	_, found := props.FieldByName(name)
	return found
}

func TestEveryPropSaysWhatItsChangeDoesToARunningHost(t *testing.T) {
	for _, prop := range allProps() {
		if !slices.ContainsFunc(propChanges, func(c propChange) bool { return c.name == prop }) {
			t.Errorf("%s has no row in propChanges", prop)
		}
	}
}

func TestHostsAreLaunchedOnlyWithDeclaredInputsAndEachChangeHasItsEffect(t *testing.T) {
	if testing.Short() {
		t.Skip("It synthesizes a host and a group twice for each row of the manual's table.")
	}
	before := deployAll(t, func(c propChange) []set { return []set{c.before} })
	after := deployAll(t, func(c propChange) []set { return []set{c.before, c.after} })
	rows := manualRows(t)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		t.Run(name, func(t *testing.T) {
			was := before[name]
			now := after[name]
			now.checkDeclarations(t)
			got := effectOf(was, now)
			if got != now.want {
				t.Errorf("the change %s, and propChanges says that it %s", effectWords[got], effectWords[now.want])
			}
			checkManual(t, rows, was, now)
		})
	}
}

var effectWords = map[effect]string{
	noEffect:      "reaches no launch",
	laterLaunches: "reaches only later launches",
	updates:       "updates the instance",
	restarts:      "has the host checked again",
	replaces:      "replaces the hosts",
}

// deployed is a host or a group, as it was declared and as the template has it.
type deployed struct {
	// name is that of its row in propChanges.
	name   string
	launch *launch
	props  reflect.Type
	want   effect
	// resources maps the ids of its children to their properties.
	resources map[string]map[string]any
}

// deployAll synthesizes a host and a group for each row of propChanges, with the values that choose takes from it.
func deployAll(t *testing.T, choose func(propChange) []set) map[string]*deployed {
	off := jsii.Bool(false)
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: jsii.String(t.TempDir()), StackTraces: off, TreeMetadata: off, BuiltinCloudFormationValidation: off,
		Context: &map[string]any{
			"aws:cdk:bundling-stacks":               []string{},
			"aws:cdk:enable-path-metadata":          true,
			"@aws-cdk/core:stackResourceLimit":      0,
			"aws:cdk:disable-creation-stack-traces": true,
		},
	})
	all := map[string]*deployed{}
	// Hosts and groups have a stack each, since a row gives both the same Elastic IP.
	for _, propsType := range []reflect.Type{hostPropsType, groupPropsType} {
		stack := awscdk.NewStack(app, jsii.String(propsType.Name()), nil)
		vpc := awsec2.NewVpc(stack, jsii.String("SharedVpc"), nil)
		for _, change := range propChanges {
			prop, _, _ := strings.Cut(change.name, ".")
			if !hasField(propsType, prop) {
				continue
			}
			scope := constructs.NewConstruct(stack, &change.name)
			d := &deployed{name: change.name, props: propsType, resources: map[string]map[string]any{}}
			if propsType == hostPropsType {
				props := &ComputeHostProps{Vpc: vpc, InstanceType: "m7i.large"}
				assign(props, choose(change), scope, vpc)
				d.launch = NewComputeHost(scope, "It", props).instance.launch
				d.want = change.host
			} else {
				props := &SpotHostGroupProps{Vpc: vpc, InstanceTypes: []string{"m7i.large"}}
				assign(props, choose(change), scope, vpc)
				d.launch = NewSpotHostGroup(scope, "It", props).pool.launch
				d.want = change.group
			}
			all[*scope.Node().Path()] = d
		}
	}
	readResources(t, *app.Synth(nil).Directory(), all)
	return all
}

func assign(props any, sets []set, scope constructs.Construct, vpc awsec2.IVpc) {
	for _, values := range sets {
		for name, value := range values {
			create, isMade := value.(made)
			if isMade {
				value = create(scope, vpc)
			}
			reflect.ValueOf(props).Elem().FieldByName(name).Set(reflect.ValueOf(value))
		}
	}
}

func readResources(t *testing.T, outdir string, into map[string]*deployed) {
	files, _ := filepath.Glob(filepath.Join(outdir, "*.template.json"))
	for _, file := range files {
		var template struct {
			Resources map[string]struct{ Properties, Metadata map[string]any }
		}
		content, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(content, &template) != nil {
			t.Fatalf("%s is not a template: %v", file, err)
		}
		for _, resource := range template.Resources {
			path, _ := resource.Metadata["aws:cdk:path"].(string)
			owner, id, found := strings.Cut(path, "/It/")
			if found {
				into[owner].resources[id] = resource.Properties
			}
		}
	}
}

// effectOf tells from two templates what the second deploy does.
func effectOf(was, now *deployed) effect {
	differs := func(id string, properties ...string) bool {
		return slices.ContainsFunc(properties, func(name string) bool {
			return !reflect.DeepEqual(was.resources[id][name], now.resources[id][name])
		})
	}
	isChecked := now.resources["Ready"] != nil
	readyGrowsRoot := isChecked && was.resources["Storage"] == nil && now.resources["Storage"] == nil
	switch {
	case readyGrowsRoot && differs("Ready", "Root"), modifiesVolume(was, now):
		return updates // The sizes are digested too, and Launch keeps those that the host has.
	case differs("Launch", "Image", "UserData", "RootVolumeGiB", "Fixed", "OnLaunch", "Options"): // These are digested.
		return replaces
	case isChecked && differs("Ready", "Restarts"):
		return restarts
	case !reflect.DeepEqual(was.resources["Instance"], now.resources["Instance"]),
		differs("Group", "MixedInstancesPolicy", "VPCZoneIdentifier"):
		return updates
	case differs("LaunchTemplate", "LaunchTemplateData"):
		return laterLaunches
	}
	return noEffect
}

// modifiesVolume reports whether all that has changed of a host's disks is a size or a performance.
func modifiesVolume(was, now *deployed) bool {
	sizes := regexp.MustCompile(` \d+ `)
	fixed := func(d *deployed) string {
		return sizes.ReplaceAllString(fmt.Sprint(d.resources["Launch"]["Fixed"]), " ")
	}
	same := func(id string) bool { return reflect.DeepEqual(was.resources[id], now.resources[id]) }
	return fixed(was) == fixed(now) && same("Instance") && same("LaunchTemplate") && same("Ready") && !same("Storage")
}

// checkDeclarations requires an effect of every input, and an input for every property that is launched.
func (d *deployed) checkDeclarations(t *testing.T) {
	// The instance's reference to its launch template is no input.
	declared := []string{"instance.launchtemplate."}
	for i, input := range d.launch.inputs {
		if input.effect == noEffect {
			t.Errorf("input %d (%s) declares no effect", i, input.prop)
		}
		if input.prop != "" && !hasField(d.props, input.prop) {
			t.Errorf("input %d is named %s, which is not a prop", i, input.prop)
		}
		for path := range input.templateOverrides {
			declared = append(declared, strings.ToLower("template."+path+"."))
		}
	}
	instance := &instanceProps{}
	template := &templateData{}
	for _, input := range d.launch.inputs {
		if d.props == hostPropsType {
			write(input.toInstance, instance)
			write(input.toHostTemplate, template)
		} else {
			write(input.toGroupTemplate, template)
		}
	}
	declared = append(declared, leaves(t, map[string]any{"instance": instance, "template": template})...)

	launched := leaves(t, map[string]any{
		"instance": d.resources["Instance"], "template": d.resources["LaunchTemplate"]["LaunchTemplateData"],
	})
	if len(launched) == 0 {
		t.Error("the template launches nothing")
	}
	for _, path := range launched {
		// A token is a leaf where it is declared, and an object in the template.
		if !slices.ContainsFunc(declared, func(leaf string) bool { return strings.HasPrefix(path, leaf) }) {
			t.Errorf("%s is launched, and no launch input declares it", strings.TrimSuffix(path, "."))
		}
	}
}

// leaves lists the paths of all that is set in value, in lower case and with a dot after each name.
func leaves(t *testing.T, value any) (paths []string) {
	var plain any
	encoded, err := json.Marshal(value)
	if err != nil || json.Unmarshal(encoded, &plain) != nil {
		t.Fatalf("%v is not JSON: %v", value, err)
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for name, item := range value {
				walk(path+strings.ToLower(name)+".", item)
			}
		case []any:
			for _, item := range value {
				walk(path, item)
			}
		default:
			paths = append(paths, path)
		}
	}
	walk("", plain)
	return paths
}
