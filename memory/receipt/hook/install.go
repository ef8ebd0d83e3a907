package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// SettingsFile returns where a tool keeps hooks under a project's folder, or under a user's.
// A project's hook names this machine's paths, so for Claude Code it goes in the file that is not committed.
func (t Tool) SettingsFile(dir string, user bool) string {
	switch {
	case t == Cursor:
		return filepath.Join(dir, ".cursor", "hooks.json")
	case user:
		return filepath.Join(dir, ".claude", "settings.json")
	}
	return filepath.Join(dir, ".claude", "settings.local.json")
}

func (t Tool) suffix() string { return " hook run " + string(t) }

// Command returns the shell command that runs the hook, from a binary and its flags.
func (t Tool) Command(args ...string) string {
	for i, arg := range args {
		args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return strings.Join(args, " ") + t.suffix()
}

// object is a JSON object that keeps its members' order and spelling.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

func parseObject(text jsontext.Value) (o object, err error) {
	if len(bytes.TrimSpace(text)) == 0 || text.Kind() == 'n' {
		return nil, nil
	}
	if err := json.Unmarshal(text, new(map[string]jsontext.Value)); err != nil {
		return nil, err
	}
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	for _, err = dec.ReadToken(); err == nil && dec.PeekKind() == '"'; {
		name, _ := dec.ReadToken() // the text was checked above
		m := member{name: name.String()}
		m.value, err = dec.ReadValue()
		o = append(o, member{m.name, m.value.Clone()})
	}
	return o, err
}

func (o object) get(name string) jsontext.Value {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

// with sets a member, or removes it if value is nil.
func (o object) with(name string, value jsontext.Value) object {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		o[i].value = value
	} else {
		o = append(o, member{name, value})
	}
	return slices.DeleteFunc(o, func(m member) bool { return m.value == nil })
}

func (o object) json() jsontext.Value {
	var members [][]byte
	for _, m := range o {
		name, _ := jsontext.AppendQuote(nil, m.name) // it came from valid JSON
		members = append(members, slices.Concat(name, []byte(":"), m.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// without returns a list of hooks, or of groups of them, less this program's own.
func (t Tool) without(list jsontext.Value) (kept []jsontext.Value, err error) {
	var entries []jsontext.Value
	if list != nil {
		err = json.Unmarshal(list, &entries)
	}
	for _, entry := range entries {
		o, _ := parseObject(entry) // what is not an object is not ours
		var command string
		if json.Unmarshal(o.get("command"), &command) == nil && strings.HasSuffix(command, t.suffix()) {
			continue
		}
		if group := o.get("hooks"); bytes.Contains(group, []byte(t.suffix())) {
			others, groupErr := t.without(group)
			if err = cmp.Or(err, groupErr); len(others) == 0 {
				continue
			}
			entry = o.with("hooks", listOf(others)).json()
		}
		kept = append(kept, entry)
	}
	return kept, err
}

func listOf(items []jsontext.Value) (list jsontext.Value) {
	if len(items) > 0 {
		list, _ = json.Marshal(items, jsontext.PreserveRawStrings(true)) // they are valid JSON
	}
	return list
}

// Edit returns settings in which command is the one hook of this program's, or with "" there is none.
func (t Tool) Edit(settings []byte, command string) ([]byte, error) {
	root, err := parseObject(bytes.TrimPrefix(settings, []byte("\ufeff")))
	hooks, hooksErr := parseObject(root.get("hooks"))
	quoted, quoteErr := jsontext.AppendQuote(nil, command)
	if err := cmp.Or(err, hooksErr, quoteErr); err != nil {
		return nil, err
	}
	events, entry := []string{claudeStop}, `{"hooks":[{"type":"command","command":%s,"timeout":30}]}`
	if t == Cursor {
		if events, entry = []string{cursorResponse, cursorStop}, `{"command":%s}`; root.get("version") == nil {
			root = root.with("version", jsontext.Value("1"))
		}
	}
	for _, name := range events {
		list, err := t.without(hooks.get(name))
		if err != nil {
			return nil, fmt.Errorf("hooks.%s must be a list: %w", name, err)
		}
		if command != "" {
			list = append(list, fmt.Appendf(nil, entry, quoted))
		}
		hooks = hooks.with(name, listOf(list))
	}
	out := root.with("hooks", hooks.json()).json()
	err = out.Indent(jsontext.WithIndent("  "))
	return append(out, '\n'), err
}

// Install makes an [Tool.Edit] in a file, wholly or not at all. It keeps the file's mode, and any link to it.
func (t Tool) Install(path, command string) error {
	mode := fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	old, err := os.ReadFile(path)
	if absent := errors.Is(err, fs.ErrNotExist); absent && command == "" {
		return nil
	} else if err != nil && !absent {
		return err
	}
	edited, err := t.Edit(old, command)
	if err != nil {
		return fmt.Errorf("%s was left as it is, since it is not the plain JSON that is expected: %w", path, err)
	}
	draft := path + ".hansa-new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, edited, mode)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
