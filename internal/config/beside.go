package config

import "strings"

// What a config will meet, for whoever is about to write one.

// beside runs read as if on an empty config at path.
func beside(path string, read func(top object)) error {
	_, err := Program{}.load([]byte("{}"), path, func(top object) *Config {
		read(top)
		return nil
	})
	return err
}

// Variable returns what ${name} would be in a config at path, and whether the .env beside it has a value.
func Variable(path, name string) (value string, saved bool, err error) {
	err = beside(path, func(top object) {
		value, saved = strings.TrimSpace(top.variable(name, 0)), top.file.env[name] != ""
	})
	return value, saved, err
}

// Literal returns the value, for a config or a .env, that expands to text.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// IsEndpoint reports whether a config at path would take url, as it is, for a chain's rpc.
func IsEndpoint(path, url string) (same bool) {
	return beside(path, func(top object) {
		n := top.file.at(nil)
		n.fillScalar(Literal(url))
		same = readURL(n) == url
	}) == nil && same
}

// ReadText reads a file as a config reads an ABI: in any of the usual encodings, up to the same size.
func ReadText(path string) (string, error) { return readText(path, maxABISize) }
