package compute_test

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/remote"
)

// The deploy returns once git is installed, and prints its version.
func ExampleNewComputeHost() {
	// The context skips the build of the Lambda handler, which only a deploy needs.
	app := awscdk.NewApp(&awscdk.AppProps{Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}}})
	stack := awscdk.NewStack(app, jsii.String("Demo"), nil)

	host := compute.NewComputeHost(stack, "Builder", &compute.ComputeHostProps{
		Vpc:          awsec2.NewVpc(stack, jsii.String("Vpc"), nil),
		InstanceType: "m7g.large",
		Image:        compute.Ubuntu("24.04"),
		UserData:     "#cloud-config\npackages: [git]\n",
	})
	version := host.RunCommand("Version", &remote.CommandProps{Script: "git --version"})
	awscdk.NewCfnOutput(stack, jsii.String("Git"), &awscdk.CfnOutputProps{Value: version.Stdout()})

	fmt.Println(host.User(), *version.Node().Path())
	// Output: ubuntu Demo/Builder/Commands/Version
}

// Two spot hosts serve port 80 behind a load balancer. Each gets traffic only once it answers.
func ExampleNewSpotHostGroup() {
	app := awscdk.NewApp(&awscdk.AppProps{Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}}})
	stack := awscdk.NewStack(app, jsii.String("Demo"), nil)

	web := compute.NewSpotHostGroup(stack, "Web", &compute.SpotHostGroupProps{
		Vpc:           awsec2.NewVpc(stack, jsii.String("Vpc"), nil),
		InstanceTypes: []string{"m7g.large", "m6g.large", "c7g.large"},
		Count:         2,
		FallbackAfter: 5 * time.Minute,
		Image:         compute.Ubuntu("24.04"),
		UserData:      "#cloud-config\npackages: [nginx]\n",
		Readiness:     remote.Readiness{Script: "curl -fsS http://localhost/"},
		LoadBalancer: &compute.LoadBalancerOptions{
			Ports: []int{80}, Public: true, AllowFrom: []awsec2.IConnectable{awsec2.Peer_AnyIpv4()},
		},
	})
	awscdk.NewCfnOutput(stack, jsii.String("Address"), &awscdk.CfnOutputProps{Value: web.DnsName()})

	fmt.Println(web.User(), *web.LoadBalancer().Node().Path())
	// Output: ubuntu Demo/Web/LoadBalancer
}

// The database's files survive a new host, and the volume grows when SizeGiB does. /scratch goes with its host.
func ExampleVolume() {
	// A test is seconds quicker without the build of the Lambda handler and CDK's validation.
	app := awscdk.NewApp(&awscdk.AppProps{
		Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}}, BuiltinCloudFormationValidation: jsii.Bool(false),
	})
	stack := awscdk.NewStack(app, jsii.String("Demo"), nil)

	compute.NewComputeHost(stack, "Database", &compute.ComputeHostProps{
		Vpc:          awsec2.NewVpc(stack, jsii.String("Vpc"), nil),
		InstanceType: "r7g.large",
		Image:        compute.Ubuntu("24.04"),
		Volumes: []compute.Volume{
			{Name: "data", MountPath: "/var/lib/postgresql", SizeGiB: 100, Persistent: true},
			{MountPath: "/scratch", SizeGiB: 20},
		},
		UserData: "#cloud-config\npackages: [postgresql]\n",
	})

	template := assertions.Template_FromStack(stack, nil)
	for id, volume := range *template.FindResources(jsii.String("AWS::EC2::Volume"), nil) {
		fmt.Println(id, "leaves a", (*volume)["DeletionPolicy"])
	}
	// Output: DatabaseVolumedata33483012 leaves a Snapshot
}
