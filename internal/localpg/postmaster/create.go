package postmaster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// tuning suits bulk loading and leaves commits durable. It goes in
// postgresql.conf, where the user may edit it.
const tuning = `
# Set by sluice.
shared_buffers = 256MB
wal_buffers = 16MB
work_mem = 16MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
checkpoint_timeout = 15min
wal_level = minimal  # Index builds skip the write-ahead log.
max_wal_senders = 0
random_page_cost = 1.1
jit = off
log_checkpoints = off
`

// Create makes the data directory unless it exists. The directory is built
// aside and renamed into place, so it is either whole or absent.
func (in *Instance) Create(ctx context.Context) error {
	if _, err := os.Stat(in.Data); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	bin, err := find(ctx, anyMajor)
	if err != nil {
		return err
	}
	staging := in.Data + ".new"
	data := filepath.Join(staging, "data")
	err = poll(ctx, "finish an interrupted initdb", func() (bool, error) {
		running, err := inUse(data)
		return !running, err
	})
	if err != nil {
		return err
	}
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := os.MkdirAll(data, 0o700); err != nil {
		return err
	}
	output, err := initdb(ctx, bin, data, "--username=postgres", "--encoding=UTF8", "--locale=C",
		"--auth-local=trust", "--auth-host=scram-sha-256", "--no-instructions")
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", errors.Join(ctx.Err(), err), output)
	}
	if err := tune(data); err != nil {
		return err
	}
	return os.Rename(data, in.Data)
}

func tune(data string) error {
	conf, err := os.OpenFile(filepath.Join(data, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = conf.WriteString(tuning)
	return errors.Join(err, conf.Sync(), conf.Close())
}
