package handler

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"sync"
)

// FingerprintSource makes files stand for the handler's code, in place of the executable.
// Pass an embed.FS of all the source that its rows depend on: the handler is then
// replayed when one of those files changes, and not for another toolchain or architecture.
func (h *Handler) FingerprintSource(files fs.FS) *Handler {
	fingerprint, err := hashFiles(files)
	h.computeFingerprint = func() (string, error) { return fingerprint, err }
	return h
}

// IgnoreCodeChanges makes the handler rely on its version alone: it is replayed when
// the version or a declaration changes, and not when only its code does.
func (h *Handler) IgnoreCodeChanges() *Handler {
	h.computeFingerprint = func() (string, error) { return "", nil }
	return h
}

// hashExecutable is the default fingerprint. A Go binary records no digest of its source,
// and a handler's functions can reach any code or data in it, so no smaller part is safe.
var hashExecutable = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if runtime.GOOS == "linux" { // A deployment may already have replaced the file at path.
		path, err = "/proc/self/exe", nil
	}
	var digest []byte
	if err == nil {
		digest, err = hashFile(os.Open(path))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the executable to detect code changes: %w; make it readable, or call FingerprintSource", err)
	}
	return fmt.Sprintf("executable:%x", digest), nil
})

func hashFiles(files fs.FS) (string, error) {
	hash, fileCount := sha256.New(), 0
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		digest, err := hashFile(files.Open(path))
		fmt.Fprintf(hash, "%q %x\n", path, digest)
		fileCount++
		return err
	})
	switch {
	case err != nil:
		return "", fmt.Errorf("FingerprintSource cannot read its files: %w", err)
	case fileCount == 0:
		return "", errors.New("FingerprintSource was given no files; put `//go:embed *.go` above the embed.FS variable")
	}
	return fmt.Sprintf("source:%x", hash.Sum(nil)), nil
}

// hashFile takes the results of an Open, and closes the file.
func hashFile(file io.ReadCloser, openErr error) ([]byte, error) {
	if openErr != nil {
		return nil, openErr
	}
	defer file.Close()
	hash := sha256.New()
	_, err := io.Copy(hash, file)
	return hash.Sum(nil), err
}
