package flink

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// parseMaster takes the host and port, or the URL, of a cluster's REST API. The result has a port, and no final slash.
func parseMaster(master string) (*url.URL, error) {
	port := ""
	if !strings.Contains(master, "://") {
		master, port = "http://"+master, "8081"
	}
	u, err := url.Parse(master)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--flink_master is no host and port, and no URL: %w", errors.Unwrap(err))
	case u.User != nil:
		return nil, errors.New("--flink_master has a user or password, which Flink's client cannot send; reach the cluster through a tunnel")
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "":
		return nil, errors.New("--flink_master must be a host and port, or an http or https URL without a query")
	}
	port = cmp.Or(u.Port(), port, map[string]string{"http": "80", "https": "443"}[u.Scheme])
	// A URL that is copied from Flink's page has a fragment.
	return &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), port), Path: strings.TrimRight(u.Path, "/")}, nil
}

// cipherSuites are those of today's servers, and last the one that Flink has by default on either side, which others have dropped.
var cipherSuites = []uint16{
	tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA,
}

// newClient returns the launcher's own client of a master.
func newClient() *http.Client {
	usual, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultClient
	}
	transport := usual.Clone()
	transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, new(tls.Config))
	transport.TLSClientConfig.CipherSuites, transport.DisableKeepAlives = cipherSuites, true
	return &http.Client{Transport: transport}
}

// clientConfig returns the settings by which Flink's client reaches a master. Beam takes only its host and port.
func clientConfig(master *url.URL) map[string]string {
	config := map[string]string{}
	if master.Scheme == "https" {
		var names []string
		for _, suite := range cipherSuites {
			names = append(names, tls.CipherSuiteName(suite))
		}
		config["security.ssl.rest.enabled"], config["security.ssl.algorithms"] = "true", strings.Join(names, ",")
	}
	if master.Path != "" {
		config["rest.path"] = master.EscapedPath() // A job's client ignores rest.url-prefix.
	}
	return config
}
