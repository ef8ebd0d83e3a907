package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	ma "github.com/multiformats/go-multiaddr"
)

// Reach are the settings for a node that is reached from other machines.
type Reach struct {
	Advertise []string `json:"advertise,omitzero" env:"HANSA_ADVERTISE" placeholder:"MULTIADDR" help:"Where peers should dial this node, such as /dns4/node.example.org/tcp/7421. The default is where it listens."`
	TLSAPI    string   `json:"tls_api,omitzero" name:"tls-api" env:"HANSA_TLS_API" placeholder:"HOST:PORT" help:"Also serve the API here, over TLS."`
	TLSCert   string   `json:"tls_cert,omitzero" name:"tls-cert" env:"HANSA_TLS_CERT" type:"path" placeholder:"FILE" help:"The certificate chain for --tls-api, in PEM."`
	TLSKey    string   `json:"tls_key,omitzero" name:"tls-key" env:"HANSA_TLS_KEY" type:"path" placeholder:"FILE" help:"Its private key."`
	APINames  []string `json:"api_names,omitzero" name:"api-names" env:"HANSA_API_NAMES" placeholder:"NAME" help:"Host names that the plain API answers to, behind a proxy. IP addresses and localhost always work."`
}

// Certificate loads the certificate for the TLS address.
func (r Reach) Certificate() (tls.Certificate, error) {
	if r.TLSCert == "" || r.TLSKey == "" {
		return tls.Certificate{}, errors.New("tls_api needs both tls_cert and tls_key")
	}
	cert, err := tls.LoadX509KeyPair(r.TLSCert, r.TLSKey)
	if err != nil {
		err = fmt.Errorf("tls_cert and tls_key: %w", err)
	}
	return cert, err
}

// CheckAddresses names each address or certificate that cannot be used.
func (s Settings) CheckAddresses() (err error) {
	hostPort := func(key, addr string) {
		_, port, _ := net.SplitHostPort(addr) // an error leaves no port
		if _, bad := strconv.ParseUint(port, 10, 16); addr != "" && bad != nil {
			err = errors.Join(err, fmt.Errorf("%s must be HOST:PORT, such as %s, and is %q", key, DefaultAPI, addr))
		}
	}
	multiaddr := func(key, addr, example string) {
		parsed, bad := ma.NewMultiaddr(addr)
		if bad == nil {
			_, bad = parsed.ValueForProtocol(ma.P_TCP)
		}
		if addr != "" && bad != nil {
			err = errors.Join(err, fmt.Errorf("%s must be a TCP multiaddr such as %s, and is %q", key, example, addr))
		}
	}
	hostPort("api", s.API)
	hostPort("tls_api", s.TLSAPI)
	hostPort("webhooks", s.Webhooks)
	multiaddr("listen", s.Listen, "/ip4/0.0.0.0/tcp/7421")
	for _, addr := range s.Advertise {
		multiaddr("advertise", addr, "/dns4/node.example.org/tcp/7421")
	}
	if s.TLSAPI != "" {
		_, bad := s.Certificate()
		err = errors.Join(err, bad)
	}
	return err
}
