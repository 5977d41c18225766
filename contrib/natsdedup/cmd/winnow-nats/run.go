package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winnow/winnow/contrib/natsdedup"
	"github.com/winnow/winnow/internal/lifetime"
)

func runCommand(conn *connection, name *string) *cobra.Command {
	var (
		config natsdedup.Config
		serve  []string
		port   int
	)
	cmd := &cobra.Command{
		Use:   "run DIR",
		Short: "Serve partitions, keeping their IDs in DIR",
		Long: "Serve partitions, keeping their IDs in DIR. The streams are made if they do not exist.\n" +
			"With no --server or --context it starts a server of its own on loopback, with its files in DIR too.\n" +
			"Clients of that server need the token in DIR/nats.server/token.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			config.Name = *name
			dir, c := args[0], conn.resolved()
			opts := natsdedup.WorkerOptions{Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))}
			opts.Partitions, err = parsePartitions(serve)
			if err != nil {
				return err
			}
			switch {
			case dir == "":
				return errors.New("DIR is empty")
			case c.namesServer() && cmd.Flags().Changed("port"):
				return errors.New("--port is for the embedded server, but a server is named")
			case c.namesServer():
				return work(cmd.Context(), c, dir, config, &opts)
			case c != connection{token: c.token} || c.token != "" && c.token != savedToken(serverDir(dir)):
				// Its own token may be in the environment, for the sake of clients.
				return errors.New("credentials, TLS and domains need --server or --context: the embedded server makes its own token")
			}
			s, err := startEmbedded(dir, port, opts.Logger)
			if err != nil {
				return err
			}
			opts.Logger.Info("the embedded server needs its token", "connect", s.howToConnect())
			c.server, c.token = s.ClientURL(), s.token
			return errors.Join(work(cmd.Context(), c, dir, config, &opts), s.stop())
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&serve, "serve", nil, "the partitions to serve, as in 0-7,12 (default all)")
	flags.IntVar(&config.Partitions, "partitions", 0, "how many partitions a new pipeline has (default 16)")
	addLifetimeFlag(flags, &config.Window, "window", "how long a new pipeline remembers an ID, such as 90s, 12h or 30d (default 24h)")
	addLifetimeFlag(flags, &config.Retention, "retention", "how long a new pipeline keeps its output (default 24h more than the window)")
	flags.IntVar(&config.Replicas, "replicas", 0, "how many servers hold a new pipeline (default 3 in a cluster, else 1)")
	flags.IntVar(&port, "port", nats.DefaultPort, "the embedded server's port; 0 is any free one")
	return cmd
}

func addLifetimeFlag(flags *pflag.FlagSet, d *time.Duration, name, usage string) {
	flags.Func(name, usage, func(s string) (err error) {
		*d, err = lifetime.Parse(s)
		return err
	})
}

func work(ctx context.Context, c connection, dir string, config natsdedup.Config, opts *natsdedup.WorkerOptions) error {
	js, err := c.dial(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		opts.Logger.Warn("connection", "error", err)
	}))
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	pipeline, err := natsdedup.Create(ctx, js, config)
	if err != nil {
		return err
	}
	opts.Logger.Info("running", "server", js.Conn().ConnectedAddr(), "pipeline", pipeline.Config().String())
	return pipeline.Run(ctx, dir, opts)
}

// parsePartitions expands numbers and ranges such as "0-7".
func parsePartitions(items []string) ([]int, error) {
	var numbers []int
	for _, item := range items {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		if cmp.Or(err1, err2) != nil || first > last || last >= natsdedup.MaxPartitions {
			return nil, fmt.Errorf("--serve: %q is not a partition, or a range of them such as 0-7", item)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}
