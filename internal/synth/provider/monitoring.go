package provider

import (
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// AllowHealing lets the handler note which hosts are unready, and which one it is about to replace.
func (p *Provider) AllowHealing() constructs.IDependable {
	return p.allow("Healing", func() []Statement {
		return []Statement{
			{
				Actions:    []string{"ec2:CreateTags"},
				Resources:  ownArn("ec2", "instance/*"),
				Conditions: onlyTag(protocol.UnreadyTag, p.taggedByStack("aws:ResourceTag")),
			},
			p.onGroupTag(protocol.ReplacingTag, "autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"),
		}
	})
}

func (p *Provider) onGroupTag(key string, actions ...string) Statement {
	return Statement{
		Actions:    actions,
		Resources:  ownArn("autoscaling", "autoScalingGroup:*:autoScalingGroupName/*"),
		Conditions: onlyTag(key, p.taggedByStack("autoscaling:ResourceTag")),
	}
}

// Publish has the handler publish one of the group's metrics. It changes no property of any resource.
func (p *Provider) Publish(events *GroupEvents, metric string) {
	events.Tick.AddOverride(jsii.String("Metadata."+protocol.GroupMetadataKey+".Metrics."+metric), "true")
	if metric == protocol.FailedLaunchesMetric {
		bulk.DependOn(events.Tick, p.allow("FailedLaunches", func() []Statement {
			return []Statement{p.onGroupTag(protocol.CountedTag, "autoscaling:CreateOrUpdateTags")}
		}))
	}
}
