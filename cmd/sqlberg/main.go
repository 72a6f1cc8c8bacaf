// Command sqlberg keeps Apache Iceberg tables equal to SQL Server tables.
//
// It exits with 0 when done, 1 after a failure that a rerun may cure, 2 for bad
// usage or a bad manifest, and 3 when a person must decide.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sqlberg/sqlberg/cmd/internal/console"
	"github.com/sqlberg/sqlberg/problem"
)

// heapLimit makes the collector work harder before the process reaches 512 MiB.
const heapLimit = 384 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heapLimit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var parsed bool
	root := &cobra.Command{
		Use:               "sqlberg",
		Short:             "Keep Apache Iceberg tables equal to SQL Server tables",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRun:  func(*cobra.Command, []string) { parsed = true },
	}
	asJSON := root.PersistentFlags().Bool("json", false, "print the result as JSON")
	root.AddCommand(runCommand(asJSON), showCommand(asJSON))
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !parsed {
		cause := credentials.ReplaceAllString(strings.Join(strings.Fields(err.Error()), " "), "://...")
		err = problem.Usage.Because("%s", cause).Fix("see %s --help", command.CommandPath())
	}
	console.PrintError(stderr, err)
	return int(problem.KindOf(err))
}

// credentials matches the rest of a URL, which the parser's errors quote when one is misplaced.
var credentials = regexp.MustCompile(`://.*`)
