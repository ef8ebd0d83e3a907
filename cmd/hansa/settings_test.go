package main

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestFlagsOverVariablesOverTheFile(t *testing.T) {
	t.Parallel()
	homeWith := func(text string) string {
		return "--home=" + filepath.Dir(writeFile(t, config.SettingsFile, []byte(text)))
	}
	cmd := command(t, "config", "check", "--operator", "flag", homeWith("\ufeff{\"operator\": \"file\",\r\n\"retention\": \"9d\", \"api\": \"127.0.0.1:1\"}"))
	cmd.Env = append(os.Environ(), "HANSA_OPERATOR=variable", "HANSA_RETENTION=8d")
	out, err := cmd.CombinedOutput()
	for _, want := range []string{`"flag"`, `"8d"`, `"127.0.0.1:1"`} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("no %s in %s (%v)", want, out, err)
		}
	}
	fails(t, `"lisen" is not a setting`, "config", "check", homeWith(`{"lisen": ""}`))
	fails(t, `"lisen" is not a setting`, "start", homeWith(`{"lisen": ""}`))
	fails(t, "advertise must be a TCP multiaddr", "config", "check", homeWith(`{"advertise": ["example.org:7421"]}`))
	fails(t, "advertise must be a list", "config", "check", homeWith(`{"advertise": "/dns4/example.org/tcp/7421"}`))
	fails(t, "can_execute must be true or false", "config", "check", homeWith(`{"can_execute": "yes"}`))
	fails(t, "not valid JSON at line 2", "config", "check", homeWith("{\n// a comment\n}"))
	fails(t, "api must be HOST:PORT", "config", "check", homeWith(`{"api": "127.0.0.1:99999"}`))
	fails(t, "webhooks must be HOST:PORT", "config", "check", homeWith(`{"webhooks": "7430"}`))
	fails(t, "needs both", "config", "check", homeWith(`{"tls_api": ":7443"}`))
}

func TestTheAPIOverTLS(t *testing.T) {
	t.Parallel()
	sample := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer sample.Close()
	key, err := x509.MarshalPKCS8PrivateKey(sample.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	n := nodetest.Start(t, func(o *node.Options) {
		o.Settings.Reach = config.Reach{
			TLSAPI:  "127.0.0.1:0",
			TLSCert: writeFile(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sample.Certificate().Raw})),
			TLSKey:  writeFile(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		}
	})
	secure := n.Operator.At("https://" + n.Settings.TLSAPI)
	secure.HTTP = sample.Client()
	if got := nodetest.Must(t, secure, api.GetStatus, api.None{}).DID; got != n.DID() {
		t.Errorf("answered by %s", got)
	}
	nodetest.Refused(t, "unauthorized", secure.As(""), api.GetStatus, api.None{})
}

func TestAMemberIsFoundByItsAdvertisedName(t *testing.T) {
	t.Parallel()
	a := nodetest.Start(t)
	a.Options.Settings.Advertise = []string{"/dns4/localhost/tcp/" + filepath.Base(a.Settings.Listen)}
	if a.Restart(); a.Options.Settings.Advertise[0] != "/dns4/localhost/tcp/"+filepath.Base(a.Settings.Listen) {
		t.Skip("another process took the port")
	}
	nodetest.Await(t, a.Operator, api.Ready, api.None{}, nil)
	if got := a.Invite("contributor").Host.AddrsOf(a.DID()); len(got) != 1 || got[0] != a.Settings.Advertise[0] {
		t.Errorf("it is dialled at %v", got)
	}
}

func TestALockedTokenIsNotOnDisk(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	home, phrase, old := "--home="+string(n.Home), "--passphrase-file="+writeFile(t, "phrase", []byte(words)), n.Token
	hansa(t, "token", "lock", home, phrase)
	nodetest.Refused(t, "unauthorized", n.Operator, api.GetStatus, api.None{})
	fails(t, "does not open", "token", "show", home, "--passphrase-file", writeFile(t, "wrong", []byte("another phrase")))
	token := strings.TrimSpace(hansa(t, "token", "show", home, phrase))
	n.Restart()
	if locked, _ := n.Home.ReadLine(config.LockedTokenFile); n.Home.Has(config.TokenFile) || strings.Contains(locked, token) {
		t.Error("the token is readable")
	}
	nodetest.Must(t, n.Operator.As(token), api.ListAgents, api.None{})
	nodetest.Refused(t, "unauthorized", n.Operator.As(old), api.GetStatus, api.None{})
}

func TestSystemdIsToldAndMetricsCount(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	home := config.Home(t.TempDir())
	cmd := command(t, append([]string{"start", "--home", string(home)}, freePorts...)...)
	cmd.Env = append(os.Environ(), "NOTIFY_SOCKET="+socket.LocalAddr().String())
	defer stay(t, cmd)()
	said := make([]byte, 64)
	if n, err := socket.Read(said); err != nil || string(said[:n]) != "READY=1" {
		t.Errorf("systemd heard %q, %v", said, err)
	}
	hansa(t, "status", "--home", string(home))
	operator, err := (&env{globals: globals{Home: string(home)}}).client()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := operator.As("").Do(t.Context(), "GET", "/metrics", nil); err == nil {
		t.Error("the metrics need no token")
	}
	text, err := operator.Do(t.Context(), "GET", "/metrics", nil)
	if err != nil || !strings.Contains(string(text), "\nhansa_governors 1\n") || !strings.Contains(string(text), `hansa_request_seconds_count{action="`+api.GetStatus.Name+`",status="200"} 1`) {
		t.Errorf("%v: %s", err, text)
	}
}
