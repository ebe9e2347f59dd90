package compute

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/cdkcontext"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// ImageOptions says what CDK does not know about an image.
type ImageOptions struct {
	// User is the login user, which SSH needs. On Windows the default is Administrator.
	User string
	// HasSsmAgent makes SSM the default transport.
	HasSsmAgent bool
	// NoCloudInit sends UserData byte for byte, with nothing of readyhost's, for Bottlerocket, Flatcar or an appliance.
	// Setting or unsetting it replaces a Linux host, and a Windows host that has UserData or uses SSH.
	//
	// Nothing can then tell whether the user data was applied, so test for that in Readiness.Script. Volumes,
	// InstanceStorePath, FloatingEni and an Elastic IP other than a PrimaryEni's are refused, and so is a larger
	// RootVolumeGiB for a running host. The image sets up its own interfaces and sshd.
	NoCloudInit bool
}

// FromMachineImage uses any CDK image that has cloud-init, or on Windows EC2Launch v2, or any at all with
// ImageOptions.NoCloudInit. Options may be nil.
//
// An id that you change replaces the host: in the app, or in a stack parameter, an import, an attribute or your own SSM
// parameter. A vendor's newer AMI does not: that of a look-up, a dynamic reference, or a public or shared SSM parameter
// takes effect only with a new ImageRevision.
//
// User data that the image carries runs before UserData. A change to it replaces no host and rolls no group, so change
// ImageRevision with it.
func FromMachineImage(image awsec2.IMachineImage, options *ImageOptions) Image {
	spec := &imageSpec{custom: image}
	spec.source.Key = "FromMachineImage"
	if image == nil {
		spec.hasAgent = true // With an agent, no problem about SSH follows from this one.
		spec.problem = "Image FromMachineImage(nil) names no image. Pass one, such as awsec2.MachineImage_GenericLinux."
	} else if options != nil {
		spec.user = options.User
		spec.hasAgent = options.HasSsmAgent
		spec.noCloudInit = options.NoCloudInit
	}
	return Image{spec}
}

var amiID = regexp.MustCompile(`^ami-[0-9a-f]+$`)

// check completes the image for the stack of scope, and adds what is wrong with it to list.
func (i Image) check(scope constructs.Construct, list *problems.List) imageSpec {
	if i.spec == nil {
		i = AmazonLinux2023()
	}
	spec := *i.spec
	if spec.custom != nil {
		refusal := problems.Try(func() { spec.resolveCustom(scope) })
		if refusal != "" {
			list.Addf("Image FromMachineImage has no AMI for this stack: %s. Give it one for the stack's region.", refusal)
			return imageSpec{hasAgent: true} // With an agent, no problem about SSH follows from this one.
		}
	}
	if spec.problem != "" {
		list.Addf("%s", spec.problem)
	}
	spec.checkPublisher(scope, list)
	return spec
}

// checkPublisher adds a problem if the image is known not to exist in the stack's region.
func (spec *imageSpec) checkPublisher(scope constructs.Construct, list *problems.List) {
	if spec.source.Owner == "" {
		return
	}
	region := *stacks.Of(scope).Region()
	if protocol.PublisherIn(region, spec.source.Owner) == "" {
		list.Addf("Image %s is not published in %s. Use AmazonLinux2023(), or pass an AMI of that region to "+
			"FromMachineImage, with ImageOptions.User %q.", spec.source.Key, region, spec.user)
	}
}

// resolveCustom asks the CDK image for its AMI in the stack of scope.
func (spec *imageSpec) resolveCustom(scope constructs.Construct) {
	config := spec.custom.GetImage(scope)
	spec.windows = config.OsType == awsec2.OperatingSystemType_WINDOWS
	if spec.windows && spec.user == "" {
		spec.user = "Administrator"
	}
	if config.UserData != nil {
		spec.userData = config.UserData
		spec.rendered = *config.UserData.Render()
	}
	spec.source.ID = *config.ImageId
	spec.source.Key = spec.source.ID
	origin, err := spec.origin(scope)
	switch {
	case err != nil:
		spec.problem = fmt.Sprintf("Image FromMachineImage cannot be examined: %v. "+
			"Check that the temporary folder can be written.", err)
	case origin != "":
		spec.source.Key = fmt.Sprintf("FromMachineImage %.8x", sha256.Sum256([]byte(origin)))
		spec.source.IsUsersValue = isUsersValue(stacks.Of(scope), spec.source.ID, origin)
	case !text.HasToken(spec.source.ID) && !amiID.MatchString(spec.source.ID):
		spec.problem = fmt.Sprintf("Image FromMachineImage gives %q, which is not an AMI id. "+
			"Use one like \"ami-0123456789abcdef0\", or awsec2.MachineImage_FromSsmParameter.", spec.source.ID)
	}
}

// origin says where an id that can change by itself comes from. It is "" for an id that the user wrote, in a region
// map for example, where a new id is a new image.
func (spec *imageSpec) origin(scope constructs.Construct) (string, error) {
	stack := stacks.Of(scope)
	if !text.HasToken(spec.source.ID) {
		return cdkcontext.KeysOf(stack, func(probe constructs.Construct) { spec.custom.GetImage(probe) })
	}
	resolved := stack.Resolve(spec.source.ID)
	expression, _ := resolved.(map[string]any)
	id, _ := resolved.(string)
	if amiID.MatchString(id) || expression["Fn::FindInMap"] != nil {
		return "", nil
	}
	encoded, err := json.Marshal(resolved)
	return string(encoded), err
}
