package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"
	"github.com/synadia-io/orbit.go/natscontext"
)

// connection says how to reach a server, with the flags and environment
// variables of the nats command.
type connection struct {
	server, context                    string
	user, password, token, creds, nkey string
	cert, key, ca                      string
	tlsFirst                           bool
	domain                             string
}

type setting struct {
	value            *string
	flag, env, usage string
}

func (c *connection) settings() []setting {
	return []setting{
		{&c.server, "server", "NATS_URL", "server URLs, separated by commas"},
		{&c.context, "context", "NATS_CONTEXT", "a context saved by the nats command, or the absolute path of its file"},
		{&c.user, "user", "NATS_USER", "user name, or a token if there is no password"},
		{&c.password, "password", "NATS_PASSWORD", "password"},
		{&c.token, "token", "NATS_TOKEN", "token"},
		{&c.creds, "creds", "NATS_CREDS", "credentials file"},
		{&c.nkey, "nkey", "NATS_NKEY", "NKey seed file"},
		{&c.cert, "tlscert", "NATS_CERT", "TLS client certificate file"},
		{&c.key, "tlskey", "NATS_KEY", "TLS client key file"},
		{&c.ca, "tlsca", "NATS_CA", "TLS certificate authority file"},
	}
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	for _, s := range c.settings() {
		// The environment is read later: as a default, --help would print secrets.
		flags.StringVar(s.value, s.flag, "", s.usage+" ($"+s.env+")")
	}
	flags.BoolVar(&c.tlsFirst, "tlsfirst", false, "start with the TLS handshake")
	flags.StringVar(&c.domain, "js-domain", "", "JetStream domain")
}

// resolved returns c with the environment filling in for missing flags.
func (c connection) resolved() connection {
	for _, s := range c.settings() {
		*s.value = cmp.Or(*s.value, os.Getenv(s.env))
	}
	return c
}

func (c connection) namesServer() bool { return c.server != "" || c.context != "" }

func (c connection) options() ([]nats.Option, error) {
	opts := []nats.Option{nats.Name("winnow-nats"), nats.MaxReconnects(-1)}
	switch {
	case c.user != "" && c.password != "":
		opts = append(opts, nats.UserInfo(c.user, c.password))
	case c.user != "" || c.token != "":
		opts = append(opts, nats.Token(cmp.Or(c.token, c.user)))
	}
	if c.creds != "" {
		opts = append(opts, nats.UserCredentials(c.creds))
	}
	if c.nkey != "" {
		nkey, err := nats.NkeyOptionFromSeed(c.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		opts = append(opts, nkey)
	}
	if (c.cert == "") != (c.key == "") {
		return nil, errors.New("--tlscert and --tlskey go together")
	}
	if c.cert != "" {
		opts = append(opts, nats.ClientCert(c.cert, c.key))
	}
	if c.ca != "" {
		opts = append(opts, nats.RootCAs(c.ca))
	}
	if c.tlsFirst {
		opts = append(opts, nats.TLSHandshakeFirst())
	}
	return append(opts, c.chooseServers), nil
}

// chooseServers lets --server override a context, and stops the client from
// falling back on its default URL.
func (c connection) chooseServers(o *nats.Options) error {
	if urls := strings.Fields(strings.ReplaceAll(c.server, ",", " ")); len(urls) > 0 {
		o.Servers = urls
	}
	if len(o.Servers) == 0 {
		return errors.New("no server is named: give --server, or a --context that has a URL")
	}
	return nil
}

func (c connection) dial(extra ...nats.Option) (jetstream.JetStream, error) {
	opts, err := c.options()
	if err != nil {
		return nil, err
	}
	opts = append(opts, extra...)
	var nc *nats.Conn
	var saved natscontext.Settings
	if c.context != "" {
		nc, saved, err = natscontext.Connect(c.context, opts...)
	} else {
		nc, err = nats.Connect("", opts...)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	if domain := cmp.Or(c.domain, saved.JSDomain); domain != "" {
		return jetstream.NewWithDomain(nc, domain)
	}
	if saved.JSAPIPrefix != "" {
		return jetstream.NewWithAPIPrefix(nc, saved.JSAPIPrefix)
	}
	return jetstream.New(nc)
}
