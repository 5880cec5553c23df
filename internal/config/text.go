package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The largest files that are read.
const (
	maxConfigSize = 4 << 20
	maxEnvSize    = 1 << 20
	maxABISize    = 32 << 20 // artifacts carry bytecode and syntax trees
)

// readFile reads enough to tell whether a file is over limit. Its errors leave
// out the path, which may come from a variable.
func readFile(path string, limit int) ([]byte, error) {
	var source []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		source, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return source, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 with Unix line ends.
func decodeText(source []byte, limit int) (string, error) {
	if len(source) > limit {
		return "", fmt.Errorf("the file is over the limit of %d MiB", limit>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), source)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("the file is not UTF-8 text, nor UTF-16 with a byte order mark; save it as UTF-8")
	}
	return lineEnds.Replace(string(text)), nil
}

func readText(path string, limit int) (string, error) {
	source, err := readFile(path, limit)
	if err != nil {
		return "", err
	}
	return decodeText(source, limit)
}

// Files has a digest of the text of each file that a config was read from, by path.
type Files map[string][sha256.Size]byte

func (f Files) add(path, text string) { f[path] = sha256.Sum256([]byte(text)) }

// Changed reports whether any has other text now. One that cannot be read has none.
func (f Files) Changed() bool {
	for path, digest := range f {
		if text, _ := readText(path, maxABISize); sha256.Sum256([]byte(text)) != digest {
			return true
		}
	}
	return false
}
