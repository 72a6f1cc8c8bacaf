package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sqlberg/sqlberg/cmd/internal/console"
	"github.com/sqlberg/sqlberg/manifests"
	"github.com/sqlberg/sqlberg/pipeline"
)

func runCommand(asJSON *bool) *cobra.Command {
	var request manifests.Request
	command := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Load what is missing, catch up with the changes, and exit",
		Example: `  sqlberg run shop.yaml
  sqlberg run --source 'sqlserver://reader:PASSWORD@db1:1433?database=Shop' --warehouse ./lake --tables 'dbo.*'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				request.File = args[0]
			}
			report, err := run(command, request)
			if *asJSON {
				return errors.Join(err, console.PrintSummaryJSON(command.OutOrStdout(), report, err))
			}
			return errors.Join(err, console.PrintSummary(command.OutOrStdout(), report))
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Source, "source", "", "the database's `DSN`, as a sqlserver:// URL; replaces the manifest's source")
	flags.StringVar(&request.Warehouse, "warehouse", "", "a local `DIR` for the tables and their catalog; replaces the manifest's sink")
	flags.StringArrayVar(&request.Tables, "tables", nil, "without a manifest, the `TABLES` to mirror, such as 'dbo.*,sales.Orders,!dbo.tmp_*'")
	return command
}

func run(command *cobra.Command, request manifests.Request) (pipeline.Report, error) {
	spec, err := manifests.Load(request)
	if err != nil {
		return pipeline.Report{}, err
	}
	options, stopWatching := console.Watch(command.ErrOrStderr())
	defer stopWatching()
	report, err := pipeline.Run(command.Context(), spec, options)
	return report, errors.Join(err, report.Err())
}
