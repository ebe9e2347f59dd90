package template_test

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/constructs/network"
)

func TestAllThatALaunchCreatesHasTheUsersTagsAndNoneIsDigested(t *testing.T) {
	// cdk-nag reads a launch template before the tags have reached its instance.
	f := newFixtureIn(t, checkedApp(t, map[string]any{"@aws-cdk/core:validateAgainstDefaultRules": false}), nil)
	awscdk.Tags_Of(f.host("Host", hostProps{})).Add(str("Name"), str("builder"), nil)
	subnet := (*f.vpc.PrivateSubnets())[0]
	eni := network.NewManagedEni(f.stack, "Eni", &network.ManagedEniProps{Vpc: f.vpc, Subnet: subnet})
	f.host("Primary", hostProps{PrimaryEni: eni})
	f.spot("Spot", groupProps{})
	awscdk.Tags_Of(f.stack).Add(str("Team"), str(f.token("Team")), nil)
	tpl := f.synth()

	const team, name = "{Key:Team,Value:<Team>}", "{Key:Name,Value:builder}"
	tpl.at("Host/LaunchTemplate").want(properties{
		"TagSpecifications": "[{ResourceType:launch-template,Tags:[" + name + "," + team + "]}]",
		"LaunchTemplateData.TagSpecifications": "[{ResourceType:network-interface," +
			"Tags:[{Key:readyhost:stack,Value:<AWS::StackId>}," + name + "," + team + "]}]",
	})
	const teamOnly = "[{ResourceType:launch-template,Tags:[" + team + "]}]"
	tpl.at("Spot/LaunchTemplate").want(properties{"TagSpecifications": teamOnly})
	tpl.at("Primary/LaunchTemplate").want(properties{
		"TagSpecifications": teamOnly, "LaunchTemplateData.TagSpecifications": "",
	})
	tpl.at("Host/Launch").want(properties{"Fixed": "{Public:false,SubnetId:<Vpc/PrivateSubnet1/Subnet>}", "Overrides": ""})
}

func TestATagFromAnotherStackReachesTheLaunchTemplate(t *testing.T) {
	f := newFixture(t)
	others := map[string]*fixture{
		"a sibling": f.sibling("Other"), "a nested stack": f.in(awscdk.NewNestedStack(f.stack, str("Nested"), nil)),
	}
	for _, other := range others {
		awscdk.Tags_Of(other.host("Host", hostProps{})).Add(str("Network"), f.vpc.VpcId(), nil)
	}
	for name, other := range others {
		tpl := other.synth()
		tag := "{Key:Network,Value:" + tpl.at("Host/SecurityGroup").get("VpcId") + "}"
		template := tpl.at("Host/LaunchTemplate")
		wantText(t, template.get("TagSpecifications"), tag)
		wantText(t, template.get("LaunchTemplateData.TagSpecifications"), tag)
		wantEqual(t, "the guarded instance in "+name,
			tpl.at("Host/Launch").get("Existing.LogicalId"), tpl.at("Host/Instance").logicalID)
	}
}

func TestTheUsersOwnTagSpecificationsWin(t *testing.T) {
	f := newFixture(t)
	templateOf := func(host constructs.Construct) awsec2.CfnLaunchTemplate {
		return host.Node().FindChild(str("LaunchTemplate")).(awsec2.CfnLaunchTemplate)
	}
	templateOf(f.host("Set", hostProps{})).SetTagSpecifications([]any{
		&awsec2.CfnLaunchTemplate_LaunchTemplateTagSpecificationProperty{ResourceType: str("launch-template")},
	})
	templateOf(f.host("Whole", hostProps{})).AddPropertyDeletionOverride(str("LaunchTemplateData.TagSpecifications"))
	templateOf(f.host("Beside", hostProps{})).AddPropertyOverride(str("LaunchTemplateData.EbsOptimized"), true)
	templateOf(f.host("Data", hostProps{})).SetLaunchTemplateData(&awsec2.CfnLaunchTemplate_LaunchTemplateDataProperty{
		TagSpecifications: []any{&awsec2.CfnLaunchTemplate_TagSpecificationProperty{ResourceType: str("volume")}},
	})
	// Aspects often read the data, and set it again.
	reset := templateOf(f.host("Again", hostProps{}))
	reset.SetLaunchTemplateData(reset.LaunchTemplateData())
	awscdk.Tags_Of(f.stack).Add(str("Team"), str("infra"), nil)
	tpl := f.synth()

	tpl.at("Data/LaunchTemplate").want(properties{"LaunchTemplateData.TagSpecifications": "[{ResourceType:volume}]"})
	tpl.at("Set/LaunchTemplate").want(properties{"TagSpecifications": "[{ResourceType:launch-template}]"})
	tpl.at("Whole/LaunchTemplate").want(properties{"LaunchTemplateData.TagSpecifications": ""})
	for _, id := range []string{"Beside", "Again"} {
		wantText(t, tpl.at(id+"/LaunchTemplate").get("LaunchTemplateData.TagSpecifications"), "{Key:Team,Value:infra}")
	}
}

func TestHostsAreTaggedAndGuardedWhenTheStacksFirstIsRemoved(t *testing.T) {
	f := newFixture(t)
	f.host("First", hostProps{})
	awscdk.Tags_Of(f.host("Second", hostProps{})).Add(str("Team"), str("infra"), nil)
	f.stack.Node().TryRemoveChild(str("First"))
	tpl := f.synth()

	wantText(t, tpl.at("Second/LaunchTemplate").get("TagSpecifications"), "{Key:Team,Value:infra}")
	tpl.at("Second/Launch").want(properties{"Existing.LogicalId": tpl.at("Second/Instance").logicalID})
}

func TestAHostsNameIsItsPathAsCdkSpellsIt(t *testing.T) {
	f := newFixture(t)
	f.host("Plain", hostProps{})
	f.host("Web/1", hostProps{})
	tpl := f.synth()
	for _, path := range []string{"Plain", "Web--1"} {
		wantText(t, tpl.at(path+"/Instance").get("Tags"), "{Key:Name,Value:Test/"+path+"}")
	}
}
