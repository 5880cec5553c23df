package api

import (
	"net"
	"net/http"
	"net/netip"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/realclientip/realclientip-go"
	"golang.org/x/time/rate"

	"sluice/internal/config"
)

// Past this many, the client that has been quiet longest is forgotten, and so has a full bucket again.
const maxClients = 1 << 16

// clients tells apart those who ask.
type clients struct {
	limit     config.Limit
	proxies   []netip.Prefix
	forwarded realclientip.Strategy
	buckets   *lru.Cache[netip.Addr, *rate.Limiter]
}

func newClients(access config.API) *clients {
	var trusted []net.IPNet
	for _, p := range access.Proxies {
		trusted = append(trusted, net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())})
	}
	forwarded := realclientip.Must(realclientip.NewRightmostTrustedRangeStrategy("X-Forwarded-For", trusted))
	buckets, _ := lru.New[netip.Addr, *rate.Limiter](maxClients) // Only a size below 1 fails.
	return &clients{access.Limit, access.Proxies, forwarded, buckets}
}

// address is the nearest in a request's path that is not a trusted proxy's.
func (c *clients) address(r *http.Request) netip.Addr {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	peer := remote.Addr().Unmap().WithZone("")
	if slices.ContainsFunc(c.proxies, func(p netip.Prefix) bool { return p.Contains(peer) }) {
		if client, err := netip.ParseAddr(c.forwarded.ClientIP(r.Header, r.RemoteAddr)); err == nil {
			return client.Unmap()
		}
	}
	return peer
}

// identity is the same for all the addresses of one client. Whoever has one in IPv6 has its whole /64.
func (c *clients) identity(r *http.Request) netip.Addr {
	client := c.address(r)
	if client.Is6() && !client.IsLoopback() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

// bucket returns nil if clients have no limit.
func (c *clients) bucket(r *http.Request) *rate.Limiter {
	if c.limit.Rate == 0 {
		return nil
	}
	client := c.identity(r)
	if bucket, ok := c.buckets.Get(client); ok {
		return bucket
	}
	bucket := newBucket(c.limit)
	if first, raced, _ := c.buckets.PeekOrAdd(client, bucket); raced {
		return first
	}
	return bucket
}
