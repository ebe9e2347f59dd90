package template_test

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/network"
)

func TestTheHandlerLearnsOfEachChangeThatCouldFailOrDropAnAddress(t *testing.T) {
	synth := func(props *awscdk.StackProps, edit func(*compute.ComputeHost)) *template {
		f := newFixtureIn(t, newApp(t, nil), props)
		host := f.host("Host", hostProps{Public: true, LoadBalancer: &balancerOptions{Ports: []int{80}}})
		network.NewManagedEni(f.stack, "Eni", &network.ManagedEniProps{
			Vpc: f.vpc, Subnet: (*f.vpc.PublicSubnets())[0], Public: true,
		})
		compute.NewSpotHostGroup(f.stack, "Group", &compute.SpotHostGroupProps{
			Vpc: f.vpc, InstanceTypes: []string{"t4g.small"}, Public: true,
		})
		edit(host)
		return f.synth()
	}
	watchers := map[string]string{
		"Host/Launch": "Existing.Settings", "Host/PrimaryInterface": "Association.Settings", "Host/Target": "Settings",
		"Group/Launch": "Existing.Settings", "Group/Ready": "AddressSettings", "Eni/Association": "Settings",
	}
	before := synth(nil, func(*compute.ComputeHost) {})
	changed := func(after *template) (paths []string) {
		for path, property := range watchers {
			if after.at(path).get(property) != before.at(path).get(property) {
				paths = append(paths, path)
			}
		}
		return paths
	}
	before.wantAfter("Eni/EipAssociation", "Eni/Association", "Eni/Eip", "Readyhost/KeepAddress")
	before.wantAfter("Host/PrimaryInterface", "Host/Eip", "Readyhost/KeepAddress")

	tagged := synth(&awscdk.StackProps{Tags: &map[string]*string{"Team": str("a")}}, func(*compute.ComputeHost) {})
	wantEqual(t, "those that a stack's tag reaches", len(changed(tagged)), len(watchers))

	monitored := synth(nil, func(host *compute.ComputeHost) {
		host.Node().DefaultChild().(awsec2.CfnInstance).SetMonitoring(jsii.Bool(true))
	})
	wantSet(t, "those that a host's change reaches", changed(monitored),
		"Host/Launch", "Host/PrimaryInterface", "Host/Target")
}

func TestTheSettingsFollowWhatATokenStandsForAndNotItsName(t *testing.T) {
	edits := map[string]func(instance awsec2.CfnInstance, ref *string){
		"text":   func(i awsec2.CfnInstance, ref *string) { i.SetHostId(str("h-" + *ref)) },
		"number": func(i awsec2.CfnInstance, ref *string) { i.SetIpv6AddressCount(awscdk.Token_AsNumber(ref)) },
		"list":   func(i awsec2.CfnInstance, ref *string) { i.SetSecurityGroups(awscdk.Token_AsList(ref, nil)) },
		"object": func(i awsec2.CfnInstance, ref *string) { i.SetCpuOptions(awscdk.Token_AsAny(ref)) },
	}
	synth := func(parameter string) *template {
		f := newFixture(t)
		ref := f.token(parameter)
		for id, edit := range edits {
			edit(f.host(id, hostProps{}).Node().DefaultChild().(awsec2.CfnInstance), &ref)
		}
		return f.synth()
	}
	// Each app has tokens of other names.
	first := synth("A")
	same := synth("A")
	other := synth("B")
	for id := range edits {
		of := func(tpl *template) string { return tpl.at(id + "/Launch").get("Existing.Settings") }
		wantEqual(t, "the settings with the same "+id, of(same), of(first))
		wantEqual(t, "another "+id+" changes them", of(other) != of(first), true)
	}
}
