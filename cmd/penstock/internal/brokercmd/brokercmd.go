// Package brokercmd is the command "penstock broker".
package brokercmd

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/io/streams/broker"
	"github.com/penstock-go/penstock/sdk/secret"
)

// Run serves until ctx ends.
func Run(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) (err error) {
	var opts broker.Options
	flags := cli.NewFlags("broker --dir FOLDER [flags]\n\nKeeps shared streams and the catalog of tasks. It prints its URL once it takes connections.")
	flags.StringVar(&opts.Dir, "dir", "", "`folder` for the streams and the catalog")
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:4222", "`HOST:PORT` to listen on; beyond loopback it needs --user and --password")
	flags.StringVar(&opts.User, "user", "", "`name` that clients must give")
	password := flags.String("password", "", "password that clients must give, as `env:NAME` or file:PATH")
	certificate := flags.String("tls_cert", "", "`file` with a certificate in PEM; clients must then use TLS")
	key := flags.String("tls_key", "", "`file` with the certificate's key")
	if _, err := flags.Parse(c.Stdout, args, 0, 0); err != nil {
		return err
	}
	if opts.Dir == "" || opts.Listen == "" {
		return cmdline.UsageError("--dir and --listen must not be empty")
	}
	if opts.Password, err = secret.Parse(*password); err != nil {
		return cmdline.UsageError("--password: %w", err)
	}
	if *certificate != "" || *key != "" {
		pair, err := tls.LoadX509KeyPair(*certificate, *key)
		if err != nil {
			return fmt.Errorf("--tls_cert and --tls_key: %w", err)
		}
		opts.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	b, err := broker.Start(opts)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintln(c.Stdout, b.URL())
	<-ctx.Done()
	return b.Close()
}
