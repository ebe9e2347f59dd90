package settings

import (
	"encoding/json"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// Tag is a tag as CDK renders it. Its key and value may hold tokens.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// PropagateAtLaunch is only for the tags of a group.
	PropagateAtLaunch bool `json:"propagateAtLaunch"`
}

// Tags returns the tags of each EC2 resource or group. They are final once every aspect has run.
func Tags(resources []awscdk.CfnResource) [][]Tag { return bulk.Tags[Tag](resources) }

// DecodeTags reads what a tag manager has rendered.
func DecodeTags(rendered any) (all []Tag) {
	encoded, _ := json.Marshal(rendered) // It came from Node as JSON.
	if err := json.Unmarshal(encoded, &all); err != nil {
		panic(err)
	}
	return all
}
