package scaffold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/config"
)

// write has git ignore .env before that has a key, and ends by loading what it has written.
func (s *survey) write(entries string) (_ *Result, err error) {
	variable, unsaved, err := s.chooseVariable()
	if err != nil {
		return nil, err
	}
	f := &folder{dir: filepath.Dir(s.Config)}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("%w; nothing was written", err), f.restore())
		}
	}()
	if err := f.make(f.dir); err != nil {
		return nil, err
	}
	if err := f.ignore(); err != nil {
		return nil, err
	}
	if unsaved {
		if err := f.save(variable, s.chain.Endpoints[0].URL); err != nil {
			return nil, err
		}
	}
	if err := f.create(schemaFile, s.Program.Schema(), 0o644, "lets editors complete and check it"); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	text := fmt.Sprintf(preamble, s.chain.Name, s.chain.ID, variable) + entries
	if err := f.create(filepath.Base(s.Config), []byte(text), 0o644, "what to index"); err != nil {
		return nil, err
	}
	cfg, err := s.Program.Load(s.Config)
	if fault, ok := errors.AsType[*config.Error](err); ok {
		return nil, refuse("the config would not load: %s", fault.Message)
	}
	slices.Reverse(f.changes)
	return &Result{Config: cfg, Changes: f.changes}, err
}

// A folder creates files and adds to them, and can take it all back.
type folder struct {
	dir     string
	changes []string
	undo    []func() error
}

func (f *folder) restore() (err error) {
	for _, undo := range slices.Backward(f.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (f *folder) make(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := f.make(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	f.undo = append(f.undo, func() error { return os.Remove(dir) })
	return nil
}

func (f *folder) create(name string, content []byte, mode fs.FileMode, purpose string) error {
	name = filepath.Join(f.dir, name)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	f.undo = append(f.undo, func() error { return os.Remove(name) })
	f.changes = append(f.changes, "Wrote "+name+"\t"+purpose)
	_, err = file.Write(content)
	return cmp.Or(err, file.Close())
}

// add puts lines at the end of a file, in its own encoding and with its own line
// ends, or creates it. Either way, the file is left with no right that mode lacks.
func (f *folder) add(name string, lines []string, mode fs.FileMode, purpose string) error {
	text, full := strings.Join(lines, "\n")+"\n", filepath.Join(f.dir, name)
	info, err := os.Stat(full)
	if errors.Is(err, fs.ErrNotExist) {
		return f.create(name, []byte(text), mode, purpose)
	}
	old, readErr := os.ReadFile(full)
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	file, err := os.OpenFile(full, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	f.undo = append(f.undo, func() error { return os.Truncate(full, int64(len(old))) })
	f.changes = append(f.changes, "Added to "+full+"\t"+purpose)
	if was := info.Mode().Perm(); was&^mode != 0 {
		if err = file.Chmod(was & mode); err == nil {
			f.undo = slices.Insert(f.undo, len(f.undo)-1, func() error { return os.Chmod(full, was) })
		}
	}
	if err == nil {
		_, err = file.Write(continuation(old, text))
	}
	return cmp.Or(err, file.Close())
}

// ignore has git ignore what is not to be shared.
func (f *folder) ignore() error {
	const name = ".gitignore"
	if _, err := os.Readlink(filepath.Join(f.dir, name)); err == nil {
		return refuse("git does not read a %s that is a link; put a copy in its place", name)
	}
	rules, err := os.ReadFile(filepath.Join(f.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if bytes.IndexByte(rules, 0) >= 0 {
		return refuse("git cannot read %s; save it as UTF-8", name)
	}
	missing := slices.DeleteFunc([]string{".env", ".sluice/"}, func(name string) bool { return ignores(string(rules), name) })
	if len(missing) == 0 {
		return nil
	}
	return f.add(name, missing, 0o666, "keeps "+strings.Join(missing, " and ")+" out of git")
}

// ignores reports whether the rules cover a name beside them, which ends in / if it is a folder's.
func ignores(rules, name string) (ignored bool) {
	for line := range strings.Lines(strings.TrimPrefix(rules, "\uFEFF")) {
		rule, negated := strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		rule = strings.TrimPrefix(strings.TrimPrefix(rule, "**/"), "/")
		rule = strings.ReplaceAll(rule, "[!", "[^") // path.Match knows only the second.
		for _, spelling := range []string{name, strings.TrimSuffix(name, "/")} {
			if matches, _ := path.Match(rule, spelling); matches {
				ignored = !negated
			}
		}
	}
	return ignored
}
