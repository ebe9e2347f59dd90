package compute

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
)

// This file has what lets a group outlive its AMI.

// templateImage tells the handler how to find another AMI for the launch template.
func (l *launch) templateImage() protocol.TemplateImage {
	image := l.spec.image.source
	image.IsUsersValue = false
	return protocol.TemplateImage{
		TemplateID: l.templateID,
		ImageSource: protocol.ImageSource{
			Image: image, Architecture: *l.attribute(protocol.AttrArchitecture), Region: *awscdk.Aws_REGION(),
		},
	}
}

// addVersion adds the resource that says which version of the launch template the group launches. It also returns
// the policy with which the handler changes that, which may be missing.
func (l *launch) addVersion(s *groupSpec) (version awscdk.CfnResource, policies []constructs.IDependable) {
	properties := l.templateImage()
	// A vendor's "latest" changes by itself, and that must not change the version.
	properties.Image.ID = ""
	version = l.provider.NewResource(l.scope, "Version", protocol.VersionType, properties, protocol.VersionWait)
	l.templateVersion = *provider.Attribute(version, protocol.AttrVersion)
	policies = l.allowLaunches(s)
	bulk.DependOn(version, policies...)
	return version, policies
}

func (l *launch) allowLaunches(s *groupSpec) (policies []constructs.IDependable) {
	var roleArn, obstacle string
	if l.identity.role != nil {
		roleArn = *l.identity.role.RoleArn()
	} else if s.fallbackAfter > 0 {
		obstacle = "InstanceProfile was imported without its role. Set InstanceProfileAttributes.Role."
	}
	policy := l.provider.AllowLaunchesOf(l.scope, l.templateID, roleArn)
	if policy != nil {
		policies = append(policies, policy)
	} else {
		obstacle = fmt.Sprintf("The handler's role has room for the launches of %d groups. "+
			"Move this one to another stack.", provider.MaxLaunchGrants)
	}
	if obstacle != "" {
		problems.Warn(l.scope, "groupLaunchNotGranted",
			"AWS may refuse this group's fallback to on-demand, and its move to a new AMI when the old one is withdrawn. "+
				obstacle)
	}
	return policies
}
