package display

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"regexp"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multibase"
)

// maxContenthash leaves room for a small file inlined in its CID, and keeps
// base 36, which takes quadratic time, cheap.
const maxContenthash = 512

var (
	base32Name = regexp.MustCompile(`^[a-z2-7]+$`)
	domainName = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)+$`)
)

// protocols holds each kind of content hash by the bytes that open it: the
// varint of its multicodec and, for Swarm, the one CID header that it allows.
var protocols = []struct {
	opening, scheme string
	write           format
}{
	{"\xe3\x01", "ipfs://", ipfs},
	{"\xe5\x01", "ipns://", ipns},
	{"\xe4\x01\x01\xfa\x01\x1b\x20", "bzz://", sized(32, hex.EncodeToString)},
	{"\xbc\x03", "onion://", onion(16)},
	{"\xbd\x03", "onion3://", onion(56)},
	{"\x90\xb2\xc6\x05", "sia://", sized(34, base64.RawURLEncoding.EncodeToString)},
	{"\x90\xb2\xca\x05", "ar://", sized(32, base64.RawURLEncoding.EncodeToString)},
}

// Contenthash gives a content hash as a URI (ENSIP-7). ok is false for an
// unknown protocol and for bytes that are malformed in theirs.
func Contenthash(raw []byte) (text string, ok bool) {
	if len(raw) > maxContenthash {
		return "", false
	}
	for _, p := range protocols {
		if value, opens := bytes.CutPrefix(raw, []byte(p.opening)); opens {
			if text, ok := p.write(value); ok {
				return p.scheme + text, true
			}
		}
	}
	return "", false
}

func ipfs(raw []byte) (string, bool) {
	id, err := cid.Cast(raw)
	if err != nil {
		return "", false
	}
	return id.String(), true
}

// ipns writes a key in base 36. Early records hold a DNSLink name instead,
// inlined in a CID of the identity hash.
func ipns(raw []byte) (string, bool) {
	id, err := cid.Cast(raw)
	if err != nil {
		return "", false
	}
	const identity, shortestKey = 0, 36 // An Ed25519 key in its protobuf.
	if p := id.Prefix(); p.MhType == identity {
		if inlined := raw[len(raw)-p.MhLength:]; p.Codec == cid.DagProtobuf && domainName.Match(inlined) {
			return string(inlined), true
		}
		if p.MhLength < shortestKey {
			return "", false
		}
	}
	if id.Version() == 0 {
		return id.String(), true
	}
	text, err := id.StringOfBase(multibase.Base36)
	return text, err == nil
}

// onion is the format of a Tor service's name, which is stored as its text.
func onion(size int) format {
	return func(raw []byte) (string, bool) {
		if len(raw) != size || !base32Name.Match(raw) {
			return "", false
		}
		return string(raw), true
	}
}
