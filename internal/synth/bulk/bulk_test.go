package bulk

import (
	"fmt"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/testkit/expect"
)

// test/template shows that each change and question gives the right template.
func TestBulk(t *testing.T) {
	// Users may have jsii check every module against its schema.
	t.Setenv("JSII_VALIDATE_ASSEMBLIES", "1")
	defer jsii.Close()
	stack := awscdk.NewStack(nil, nil, nil)
	newResource := func(t *testing.T) awscdk.CfnResource {
		return awscdk.NewCfnResource(stack, new(t.Name()), &awscdk.CfnResourceProps{Type: new("Custom::Thing")})
	}

	t.Run("a change outside Gather is made at once", func(t *testing.T) {
		resource := newResource(t)
		AddMetadata(resource, "Key", "now")
		expect.Equal(t, "the metadata", resource.GetMetadata(new("Key")), "now")
	})

	t.Run("gathered changes are made at the end, in order", func(t *testing.T) {
		resource := newResource(t)
		Gather(func() {
			AddMetadata(resource, "Key", "first")
			Gather(func() {})
			AddMetadata(resource, "Key", "second")
			AddMetadata(resource, "Key", "third")
			expect.Equal(t, "the metadata before the outer end", resource.GetMetadata(new("Key")), "first")
		})
		expect.Equal(t, "the metadata", resource.GetMetadata(new("Key")), "third")
	})

	t.Run("a panic loses no change, and ends the gathering", func(t *testing.T) {
		resource := newResource(t)
		func() {
			defer func() { expect.Equal(t, "the panic", recover(), "refused") }()
			Gather(func() {
				AddMetadata(resource, "Before", "kept")
				panic("refused")
			})
		}()
		expect.Equal(t, "the change before it", resource.GetMetadata(new("Before")), "kept")
		AddMetadata(resource, "After", "made")
		expect.Equal(t, "the change after it", resource.GetMetadata(new("After")), "made")
	})

	t.Run("a gathered list of needs is the one that was passed", func(t *testing.T) {
		resource := newResource(t)
		needs := []constructs.IDependable{constructs.NewConstruct(stack, new("Needed"))}
		Gather(func() {
			DependOn(resource, needs...)
			needs[0] = constructs.NewConstruct(stack, new("Other"))
		})
		expect.Equal(t, "the dependency", *(*resource.Node().Dependencies())[0].Node().Id(), "Needed")
	})

	t.Run("a construct may have no default child", func(t *testing.T) {
		owner := constructs.NewConstruct(stack, new("Owner"))
		expect.Equal(t, "none", DefaultChild(owner), nil)
		resource := newResource(t)
		SetDefaultChild(owner, resource)
		expect.Equal(t, "the child", *DefaultChild(owner).Node().Path(), *resource.Node().Path())
	})

	t.Run("text in properties stays text", func(t *testing.T) {
		text := "\"é\" \\ \n \u2028 $jsii.byref"
		resource := awscdk.NewCfnResource(stack, new("Text"), &awscdk.CfnResourceProps{
			Type: new("Custom::Thing"), Properties: &map[string]any{"Text": text, "Region": awscdk.Aws_REGION()},
		})
		resolved := ResolvedProperties(stack, []awscdk.CfnResource{newResource(t), resource})
		expect.Equal(t, "the properties", fmt.Sprint(resolved), "[map[] map[Region:map[Ref:AWS::Region] Text:"+text+"]]")
	})
}
