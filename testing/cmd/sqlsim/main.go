// Command sqlsim runs the SQL Server simulator until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
	_ "time/tzdata" // --time-zone must work on hosts without a zone database

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

func main() {
	config := sqlsim.Config{}
	flag.StringVar(&config.Listen, "listen", "127.0.0.1:1433", "the `address` to listen on")
	flag.StringVar(&config.SAPassword, "sa-password", sqlsim.DefaultPassword, "the `password` of the sa login")
	flag.BoolVar(&config.TLS, "tls", false, "offer TLS, with a self-signed certificate")
	flag.Uint64Var(&config.Seed, "seed", 0, "the `seed` of the simulator's random choices")
	flag.Func("time-zone", "the server's time `zone`, such as Asia/Singapore (default UTC)", func(name string) (err error) {
		config.TimeZone, err = time.LoadLocation(name)
		return err
	})
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(config); err != nil {
		fmt.Fprintln(os.Stderr, "sqlsim:", err)
		os.Exit(1)
	}
}

func run(config sqlsim.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := sqlsim.Start(config)
	if err != nil {
		return err
	}
	fmt.Println("listening on", server.Addr())
	<-ctx.Done()
	return server.Close()
}
