package kafkatest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// The login of secured brokers.
const (
	User     = "alice"
	Password = "looking-glass"
)

// KeyPair is a certificate for loopback that signs itself, and its key, in PEM.
type KeyPair struct{ Certificate, Key string }

// Identity returns the pair that secured brokers show, and the only one that they trust.
var Identity = sync.OnceValue(func() KeyPair {
	key := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kafkatest"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return KeyPair{
		encode("CERTIFICATE", sure(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		encode("PRIVATE KEY", sure(x509.MarshalPKCS8PrivateKey(key))),
	}
})

func (k KeyPair) config() *tls.Config {
	pair, trusted := sure(tls.X509KeyPair([]byte(k.Certificate), []byte(k.Key))), x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: trusted, ClientCAs: trusted, MinVersion: tls.VersionTLS12}
}

func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
