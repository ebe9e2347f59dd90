package remote

import (
	"fmt"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/environment"
	"github.com/readyhost/readyhost/internal/synth/plaintext"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

func checkCommand(target *reach.Target, id string, props *CommandProps, list *problems.List) {
	if id == "" || stacks.Node(commandsOf(target.Scope())).TryFindChild(&id) != nil {
		list.Addf("The id %q is empty or belongs to another command of this host. Give each command its own.", id)
	}
	if text.Normalize(props.Script) == "" {
		list.Addf("Script is empty. Give it something to run; \"exit 0\" does for a command that has only OnDelete.")
	}
	fields := plainFields(props)
	fields.Check(list)
	size := 0
	for _, field := range fields.List {
		size += text.KnownSize(field.Value)
	}
	if size > protocol.MaxCommand {
		list.Addf("Script, OnDelete, Env and Triggers hold %d bytes together, and the limit is 256 KB (%d). "+
			"Split the command, or have it download the bulk.", size, protocol.MaxCommand)
	}
	variablesOf(props).Check(target.Scope(), target.Windows(), []string{props.Script, props.OnDelete}, list)
}

func variablesOf(props *CommandProps) environment.Variables {
	return environment.Variables{Env: props.Env, SecretEnv: props.SecretEnv}
}

// plainFields lists the text that goes into the template and the event as it is.
func plainFields(props *CommandProps) plaintext.Fields {
	fields := []plaintext.Field{{Name: "Script", Value: props.Script}, {Name: "OnDelete", Value: props.OnDelete}}
	fields = append(fields, variablesOf(props).PlainFields()...)
	for i, trigger := range props.Triggers {
		fields = append(fields, plaintext.Field{Name: fmt.Sprintf("Triggers[%d]", i), Value: trigger})
	}
	return plaintext.Fields{List: fields, Fix: environment.SecretFix}
}
