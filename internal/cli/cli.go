// Package cli is the sluice command. Results go to stdout and logs to stderr,
// and it exits 0 when done, 1 on a failure and 2 on bad usage or a bad config.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/release"
	"sluice/internal/store"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// app is what every command shares.
type app struct {
	program    config.Program
	configPath string
	configs    []string // every --config, of which only `serve` takes several
	inDev      bool     // whether the schema is that of `sluice dev`
	// devProject is set under `sluice dev`, and holds the project that is being indexed.
	devProject *atomic.Pointer[project]
	logFormat  string
	logLevel   string
	screen     *screen
	log        *slog.Logger // set once the command line has been accepted
}

// usageError is a command line that parsed, but cannot be acted on.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line of the process and returns its exit code.
func Main(program config.Program) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal kills

	// A large heap is mostly buffers without pointers, so collecting often costs little.
	// A small one would be collected all the time, but for pages that are never touched.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
		defer runtime.KeepAlive(make([]byte, 64<<20))
	}

	a := &app{program: program, screen: newScreen(os.Stderr)}
	command, err := a.root().ExecuteContextC(ctx)
	switch err = store.ExplainReadOnly(err); {
	case err == nil:
		return 0
	case a.log == nil:
		fmt.Fprintf(os.Stderr, "sluice: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return exitUsage
	case a.logFormat == "json":
		a.log.Error(err.Error())
	default:
		fmt.Fprintf(os.Stderr, "sluice: %v\n", err)
	}
	_, badConfig := errors.AsType[*config.Error](err)
	_, conflict := errors.AsType[*store.ConflictError](err)
	if _, badUsage := errors.AsType[usageError](err); badConfig || conflict || badUsage {
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Keep PostgreSQL in step with EVM chains, and serve what it stores",
		Example:       "  sluice demo     see it work, with no node or config\n  sluice run      index and serve what sluice.yaml says",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if len(a.configs) > 1 && command.Annotations[severalConfigs] == "" {
				return fmt.Errorf("%s takes one --config; only serve takes several", command.Name())
			}
			return a.startLogging()
		},
	}
	flags := root.PersistentFlags()
	a.configPath = "sluice.yaml"
	flags.FuncP("config", "c", "the config `file`; serve takes several (default \""+a.configPath+"\")", func(path string) error {
		a.configPath, a.configs = path, append(a.configs, path)
		return nil
	})
	flags.StringVar(&a.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeFlag(root, "config", cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt))
	completeFlag(root, "log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(root, "log-level", cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp))
	root.AddCommand(a.demo(), a.initialize(), a.check(), a.run(), a.dev(), a.serve(), a.worker(), a.proxy(), a.withDev(a.export()),
		a.withDev(a.status()), a.withDev(a.verify()), a.withDev(a.sql()), a.withDev(a.drop()))
	root.AddCommand(a.extensionCommands()...)
	return root
}

// takes accepts from least to most arguments, and otherwise says what is wanted.
func takes(least, most int, wanted string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s", command.Name(), wanted)
		}
		return nil
	}
}

var noArgs = takes(0, 0, "only flags, such as --config FILE")

func version() string { return release.Version() }
