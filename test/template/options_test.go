package template_test

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/network"
	"github.com/readyhost/readyhost/constructs/remote"
)

type (
	launchData  = awsec2.CfnLaunchTemplate_LaunchTemplateDataProperty
	placement   = awsec2.CfnLaunchTemplate_PlacementProperty
	cpuOptions  = awsec2.CfnLaunchTemplate_CpuOptionsProperty
	imdsOptions = awsec2.CfnLaunchTemplate_MetadataOptionsProperty
	reservation = awsec2.CfnLaunchTemplate_CapacityReservationSpecificationProperty
	market      = awsec2.CfnLaunchTemplate_InstanceMarketOptionsProperty
	hibernation = awsec2.CfnLaunchTemplate_HibernationOptionsProperty
)

func targeted(id string) *reservation {
	target := &awsec2.CfnLaunchTemplate_CapacityReservationTargetProperty{CapacityReservationId: &id}
	return &reservation{CapacityReservationTarget: target}
}

func TestLaunchOptionsAreMergedWithOursAndReachLaunchWithTheirTokens(t *testing.T) {
	f := newFixture(t)
	cores := awscdk.NewCfnParameter(f.stack, str("Cores"), &awscdk.CfnParameterProps{Type: str("Number")})
	data := &launchData{
		Placement:       &placement{GroupName: str(f.token("Cluster"))},
		CpuOptions:      cpuOptions{CoreCount: cores.ValueAsNumber()},
		Monitoring:      &awsec2.CfnLaunchTemplate_MonitoringProperty{Enabled: jsii.Bool(true)},
		MetadataOptions: &imdsOptions{InstanceMetadataTags: str("enabled")},
		EnclaveOptions:  awscdk.Fn_ConditionIf(str("Secure"), map[string]any{"Enabled": true}, awscdk.Aws_NO_VALUE()),
		EbsOptimized:    true,
		LicenseSpecifications: []*awsec2.CfnLaunchTemplate_LicenseSpecificationProperty{
			{LicenseConfigurationArn: str("arn")},
		},
		CapacityReservationSpecification: targeted("cr-1"),
		DisableApiTermination:            false,
	}
	f.host("Host", hostProps{LaunchTemplateData: data, MetadataHopLimit: 2, Tenancy: "dedicated"})
	f.spot("Spot", groupProps{LaunchTemplateData: data, MetadataHopLimit: 2, Tenancy: "dedicated", OnDemandCount: 1})
	f.host("Block", hostProps{LaunchTemplateData: &launchData{
		InstanceMarketOptions: &market{MarketType: str("capacity-block")}, Placement: &placement{HostId: str("h-1")},
	}})
	f.host("Empty", hostProps{LaunchTemplateData: &launchData{CpuOptions: &cpuOptions{}, Placement: (*placement)(nil)}})
	f.spot("Gpu", groupProps{Requirements: &requirements{Gpus: 1, GpuVendor: "amd"}})
	tpl := f.synth()

	const enclave = "<If [Secure map[Enabled:true] <AWS::NoValue>]>"
	for _, id := range []string{"Host", "Spot"} {
		tpl.at(id + "/LaunchTemplate").want(properties{
			"LaunchTemplateData.Placement":                        "{GroupName:<Cluster>,Tenancy:dedicated}",
			"LaunchTemplateData.CpuOptions":                       "{CoreCount:<Cores>}",
			"LaunchTemplateData.Monitoring":                       "{Enabled:true}",
			"LaunchTemplateData.EnclaveOptions":                   enclave,
			"LaunchTemplateData.LicenseSpecifications":            "[{LicenseConfigurationArn:arn}]",
			"LaunchTemplateData.CapacityReservationSpecification": "{CapacityReservationTarget:{CapacityReservationId:cr-1}}",
		})
		wantText(t, tpl.at(id+"/Launch").get("Options"),
			"CpuOptions.CoreCount:<Cores>", "Placement.GroupName:<Cluster>", "EnclaveOptions:"+enclave, "EbsOptimized:true",
			"MetadataOptions.InstanceMetadataTags:enabled", "CapacityReservationId:cr-1", "LicenseConfigurationArn:arn")
	}
	const imds = "{HttpPutResponseHopLimit:2,HttpTokens:required,InstanceMetadataTags:enabled}"
	tpl.at("Spot/LaunchTemplate").want(properties{"LaunchTemplateData.MetadataOptions": imds})
	tpl.at("Host/Instance").want(properties{
		"MetadataOptions": imds, "Tenancy": "", "Monitoring": "true", "EbsOptimized": "true",
	})
	tpl.at("Block/LaunchTemplate").want(properties{
		"LaunchTemplateData.Placement":             "{HostId:h-1,Tenancy:host}",
		"LaunchTemplateData.InstanceMarketOptions": "{MarketType:capacity-block}",
	})
	tpl.at("Empty/Launch").want(properties{"Options": "", "Overrides": ""})
	tpl.at("Empty/LaunchTemplate").want(properties{"LaunchTemplateData.CpuOptions": "", "TagSpecifications": ""})
	wantText(t, tpl.at("Gpu/Group").get(overrides), "AcceleratorManufacturers:[amd]")
}

func TestEachMistakeInALaunchOptionNamesItsFieldAndFix(t *testing.T) {
	f := newFixture(t)
	token := awscdk.NewCfnParameter(f.stack, str("Word"), nil).Value()
	const both, host, group = "", "host", "group"
	for _, c := range []struct {
		of         string
		data       launchData
		start, fix string
	}{
		{both, launchData{ImageId: str(amiID)}, "ImageId is set", "Use Image"},
		{both, launchData{UserData: str("")}, "UserData is set", "Use UserData"},
		{both, launchData{BlockDeviceMappings: token}, "BlockDeviceMappings is set", "Volumes"},
		{both, launchData{TagSpecifications: []any{}}, "TagSpecifications is set", "Tags_Of"},
		{both, launchData{SecurityGroupIds: jsii.Strings("sg-1")}, "SecurityGroupIds is set", "Use SecurityGroups"},
		{both, launchData{Placement: &placement{Tenancy: str("host")}}, "Placement.Tenancy is set", "Use Tenancy"},
		{
			both, launchData{MetadataOptions: &imdsOptions{HttpTokens: str("optional")}},
			"MetadataOptions.HttpTokens is set", "always required",
		},
		{
			both, launchData{MetadataOptions: &imdsOptions{HttpPutResponseHopLimit: jsii.Number(2)}},
			"MetadataOptions.HttpPutResponseHopLimit is set", "Use MetadataHopLimit",
		},
		{both, launchData{MetadataOptions: token}, "MetadataOptions is a token", "put tokens in its fields"},
		{both, launchData{DisableApiTermination: token}, "DisableApiTermination would keep", "Persistent"},
		{both, launchData{ElasticInferenceAccelerators: []any{}}, "ElasticInferenceAccelerators is for", "GPU"},
		{both, launchData{Monitoring: true}, "Monitoring is a bool", "CfnLaunchTemplate_MonitoringProperty"},
		{both, launchData{EbsOptimized: "true"}, "EbsOptimized is a string", "a bool"},
		{both, launchData{CpuOptions: map[string]any{"CoreCount": 1}}, "CpuOptions is a map", "CpuOptionsProperty"},
		{
			both, launchData{CpuOptions: &awsec2.CfnInstance_CpuOptionsProperty{}}, "CpuOptions is a *awsec2.CfnInstance",
			"CfnLaunchTemplate_CpuOptionsProperty",
		},
		{both, launchData{LicenseSpecifications: []any{nil}}, "LicenseSpecifications.0 is a <nil>", "Property"},
		{
			both, launchData{CpuOptions: &cpuOptions{CoreCount: jsii.Number(math.NaN())}}, "CpuOptions.CoreCount is NaN",
			"whole number",
		},
		{both, launchData{CreditSpecification: token}, "CreditSpecification is only for burstable", "t4g.small"},
		{
			both, launchData{Placement: &placement{GroupName: str("a"), GroupId: str("pg-1")}}, "Placement.GroupId cannot",
			"Remove",
		},
		{host, launchData{InstanceMarketOptions: &market{MarketType: str("spot")}}, "InstanceMarketOptions", "SpotHostGroup"},
		{
			host, launchData{
				HibernationOptions: &hibernation{Configured: true},
				EnclaveOptions:     &awsec2.CfnLaunchTemplate_EnclaveOptionsProperty{Enabled: true},
			},
			"HibernationOptions cannot", "Remove",
		},
		{group, launchData{InstanceMarketOptions: token}, "InstanceMarketOptions is set", "OnDemandCount"},
		{group, launchData{HibernationOptions: token}, "HibernationOptions is for a host that stops", "ComputeHost"},
		{group, launchData{InstanceInitiatedShutdownBehavior: str("stop")}, "InstanceInitiatedShutdown", "ComputeHost"},
		{group, launchData{Placement: &placement{HostId: str("h-1")}}, "Placement.HostId ties", "HostResourceGroupArn"},
		{group, launchData{CapacityReservationSpecification: targeted("cr-1")}, "CapacityReservation", "OnDemandCount"},
	} {
		start := "LaunchTemplateData." + c.start
		if c.of != group {
			wantProblem(t, refusal(t, func() { f.host("It", hostProps{LaunchTemplateData: &c.data}) }), "Test/It", start, c.fix)
		}
		if c.of != host {
			wantProblem(t, refusal(t, func() { f.spot("It", groupProps{LaunchTemplateData: &c.data}) }), "Test/It", start, c.fix)
		}
	}
	for _, c := range []struct {
		props      groupProps
		start, fix string
	}{
		{groupProps{MetadataHopLimit: 65}, "MetadataHopLimit 65", "Set it to 2"},
		{groupProps{MetadataHopLimit: -1}, "MetadataHopLimit -1", "Set it to 2"},
		{groupProps{Requirements: &requirements{Gpus: 1, GpuVendor: "NVIDIA"}}, `Requirements.GpuVendor "NVIDIA"`, "nvidia"},
		{groupProps{Requirements: &requirements{GpuVendor: "amd"}}, `Requirements.GpuVendor "amd"`, "Set Gpus"},
		{
			groupProps{Requirements: &requirements{Gpus: 1, GpuVendor: "amd", Arm64: true}}, `Requirements.GpuVendor "amd"`,
			"Unset one",
		},
	} {
		wantProblem(t, refusal(t, func() { f.spot("It", c.props) }), "Test/It", c.start, c.fix)
	}
}

// monitorAll is an aspect that overrides every launch template, as a company's rules might.
type monitorAll struct{}

func (*monitorAll) Visit(construct constructs.IConstruct) {
	template, isTemplate := construct.(awsec2.CfnLaunchTemplate)
	if isTemplate {
		template.AddPropertyOverride(str("LaunchTemplateData.Monitoring.Enabled"), true)
	}
}

func TestLaunchIsToldOfEveryOverrideOfItsTemplatesData(t *testing.T) {
	f := newFixture(t)
	templateOf := func(id string) awsec2.CfnLaunchTemplate {
		return f.host(id, hostProps{Public: true}).Node().FindChild(str("LaunchTemplate")).(awsec2.CfnLaunchTemplate)
	}
	const monitoring = "LaunchTemplateData.Monitoring.Enabled"
	templateOf("On").AddPropertyOverride(str(monitoring), true)
	templateOf("Off").AddOverride(str("Properties."+monitoring), false)
	templateOf("Deleted").AddPropertyDeletionOverride(str("LaunchTemplateData.MetadataOptions"))
	templateOf("Set").SetLaunchTemplateData(&launchData{EbsOptimized: true})
	templateOf("Described").AddPropertyOverride(str("VersionDescription"), "first")
	own := templateOf("Own")
	own.AddPropertyOverride(str("LaunchTemplateData.Placement"), map[string]any{"GroupName": own.LaunchTemplateName()})
	awscdk.Aspects_Of(f.spot("Spot", groupProps{})).Add(&monitorAll{}, nil)
	tpl := f.synth()

	digests := map[string]bool{"": true}
	for _, id := range []string{"On", "Off", "Deleted", "Set", "Own"} {
		digests[tpl.at(id+"/Launch").get("Overrides")] = true
	}
	wantEqual(t, "different digests, with that of no override", len(digests), 6)
	tpl.at("Spot/Launch").want(properties{"Overrides": tpl.at("On/Launch").get("Overrides")})
	tpl.at("Described/Launch").want(properties{"Overrides": ""})
	tpl.at("Spot/LaunchTemplate").want(properties{monitoring: "true"})
	tpl.at("Deleted/LaunchTemplate").want(properties{"LaunchTemplateData.MetadataOptions": ""})
	tpl.at("Own/LaunchTemplate").want(properties{"LaunchTemplateData.Placement": "{GroupName:<Own/Launch.TemplateName>}"})
	tpl.at("Set/LaunchTemplate").want(properties{"LaunchTemplateData.EbsOptimized": "true"})
}

func TestALongPathFitsEveryTagNameAndDescription(t *testing.T) {
	f := newFixture(t)
	long := constructs.NewConstruct(f.stack, str(strings.Repeat("Département", 30)))
	eni := network.NewManagedEni(long, "Eni", &network.ManagedEniProps{Vpc: f.vpc, Subnet: (*f.vpc.PrivateSubnets())[0]})
	balancer := &compute.LoadBalancerOptions{Ports: []int{80}}
	host := compute.NewComputeHost(long, "Host", &hostProps{
		Vpc: f.vpc, InstanceType: "m7i.large", Transport: remote.Ssh(nil), Public: true, LoadBalancer: balancer,
		Volumes: volumes{dataVolume},
	})
	host.RunCommand("Run", &commandProps{Script: "true", SecretOutput: true})
	compute.NewSpotHostGroup(long, "Spot", &groupProps{
		Vpc: f.vpc, InstanceTypes: []string{"m7i.large"}, FloatingEni: eni, LoadBalancer: balancer,
	})
	tpl := f.synth()

	var names []string
	var walk func(at, key string, value any)
	walk = func(at, key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			if value["Key"] == "Name" {
				names = append(names, value["Value"].(string))
			}
			for key, item := range value {
				walk(at, key, item)
			}
		case []any:
			for _, item := range value {
				walk(at, key, item)
			}
		case string:
			// A reference is spelt as a path here, and user data has a limit of its own.
			if utf8.RuneCountInString(value) > 256 && !strings.Contains(value, "<") && key != "UserData" {
				t.Errorf("%s has a %s of %d characters", at, key, utf8.RuneCountInString(value))
			}
		}
	}
	for _, r := range tpl.resources {
		if strings.HasPrefix(r.Type, "AWS::") {
			walk(r.Type, "", r.Properties)
		}
	}
	wantText(t, strings.Join(names, "\n")+"\n", "Test/Département", "ment/Host\n", "ment/Spot\n", "ment/Eni\n", "/data\n")
}
