package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

// ok unwraps a result that cannot fail in a test's set-up.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// serverWith starts a server on loopback with more lines of configuration.
func serverWith(t *testing.T, config string) (url string) {
	config = fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream { store_dir: %q }\n%s\n", t.TempDir(), config)
	opts, err := server.ProcessConfigFile(writeFile(t, "server.conf", []byte(config)))
	must(t, err)
	opts.NoSigs, opts.AuthTimeout, opts.TLSTimeout = true, patience.Seconds(), patience.Seconds()
	s := ok(server.NewServer(opts))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return "nats://" + s.Addr().String()
}

// wantGuarded checks that the server turns the command away, and that with
// flags it runs.
func wantGuarded(t *testing.T, url string, flags ...string) {
	t.Helper()
	if status, _, stderr := command(t, "status", "--server", url); status != 2 || !strings.Contains(stderr, "connecting") {
		t.Errorf("without credentials: %d, %s", status, stderr)
	}
	startRun(t, append(flags, t.TempDir(), "--server", url, "--partitions", "1")...)
}

func TestUserAndPassword(t *testing.T) {
	url := serverWith(t, `authorization { user: u, password: p }`)
	wantGuarded(t, url, "--user", "u", "--password", "p")

	saved := ok(json.Marshal(map[string]string{"url": url, "user": "u", "password": "p"}))
	if status, _, stderr := command(t, "status", "--context", writeFile(t, "context.json", saved)); status != 0 {
		t.Errorf("from a context: %s", stderr)
	}
	t.Setenv("NATS_URL", url)
	t.Setenv("NATS_USER", "u")
	t.Setenv("NATS_PASSWORD", "p")
	if status, _, stderr := command(t, "status"); status != 0 {
		t.Errorf("from the environment: %s", stderr)
	}
}

func TestToken(t *testing.T) {
	wantGuarded(t, serverWith(t, `authorization { token: secret }`), "--token", "secret")
}

func TestNKey(t *testing.T) {
	user := ok(nkeys.CreateUser())
	url := serverWith(t, fmt.Sprintf("authorization { users: [{nkey: %s}] }", ok(user.PublicKey())))
	wantGuarded(t, url, "--nkey", writeFile(t, "user.nk", ok(user.Seed())))
}

func TestCredentialsFile(t *testing.T) {
	operator, system, account, user := ok(nkeys.CreateOperator()), ok(nkeys.CreateAccount()), ok(nkeys.CreateAccount()), ok(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(ok(account.PublicKey()))
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	url := serverWith(t, fmt.Sprintf("operator: %[1]q\nsystem_account: %[2]s\nresolver: MEMORY\nresolver_preload { %[2]s: %[3]q, %[4]s: %[5]q }",
		ok(jwt.NewOperatorClaims(ok(operator.PublicKey())).Encode(operator)),
		ok(system.PublicKey()), ok(jwt.NewAccountClaims(ok(system.PublicKey())).Encode(operator)),
		ok(account.PublicKey()), ok(claims.Encode(operator))))
	creds := ok(jwt.FormatUserConfig(ok(jwt.NewUserClaims(ok(user.PublicKey())).Encode(account)), ok(user.Seed())))
	wantGuarded(t, url, "--creds", writeFile(t, "user.creds", creds))
}

func TestMutualTLS(t *testing.T) {
	// One certificate serves as the authority, the server and the client.
	private := ok(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert := writeFile(t, "cert.pem", pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: ok(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)),
	}))
	key := writeFile(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ok(x509.MarshalPKCS8PrivateKey(private))}))
	url := serverWith(t, fmt.Sprintf("tls { cert_file: %[1]q, key_file: %[2]q, ca_file: %[1]q, verify: true }", cert, key))
	wantGuarded(t, url, "--tlsca", cert, "--tlscert", cert, "--tlskey", key)
}
