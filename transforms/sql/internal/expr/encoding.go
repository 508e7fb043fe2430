package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

func encodingLibrary() library {
	toBase64 := unary(func(v row.Value) (row.Value, error) { return made(base64.StdEncoding.EncodeToString([]byte(v.Text()))) })
	return library{
		"BIN":         {inBase(2)},
		"HEX":         {inBase(16), ofString(func(s string) string { return fmt.Sprintf("%X", s) })},
		"UNHEX":       {partial("s", typeBytes, unary(unhex))},
		"TO_BASE64":   {total("s", typeString, toBase64), total("x", typeString, toBase64)},
		"FROM_BASE64": {total("s", typeString, unary(fromBase64))},
		"ENCODE":      {coding("ss", typeBytes, func(e encoding.Encoding, s string) (string, error) { return e.NewEncoder().String(s) })},
		"DECODE":      {coding("xs", typeString, func(e encoding.Encoding, s string) (string, error) { return e.NewDecoder().String(s) })},
		"URL_ENCODE":  {ofString(func(s string) string { return javaEscapes.Replace(url.QueryEscape(s)) })},
		"URL_DECODE":  {partial("s", typeString, unary(func(v row.Value) (row.Value, error) { return orNull(url.QueryUnescape(v.Text())) }))},
		"PARSE_URL":   {partial("ss|s", typeString, strict(parseURL))},
		"MD5":         {digest(md5.New)},
		"SHA1":        {digest(sha1.New)},
		"SHA224":      {digest(sha256.New224)},
		"SHA256":      {digest(sha256.New)},
		"SHA384":      {digest(sha512.New384)},
		"SHA512":      {digest(sha512.New)},
		"SHA2":        {{"si", bindSHA2}},
		"HASH_CODE":   {total("s", typeInt, unary(hashOfString)), {"i", bindHashOfInteger}},
		"UUID": {{"", func(c *call) (*Expr, error) {
			return c.changing(typeString, strict(func(operands) (row.Value, error) { return text(uuid.NewString()) }))
		}}},
	}
}

var javaEscapes = strings.NewReplacer("%2A", "*", "~", "%7E")

func orNull(s string, err error) (row.Value, error) {
	if err == nil {
		return text(validUTF8(s))
	}
	return null, nil
}

func inBase(base int) form {
	return total("i", typeString, unary(func(v row.Value) (row.Value, error) {
		return text(strings.ToUpper(strconv.FormatUint(uint64(v.Int()), base)))
	}))
}

// unhex reads a digit that has no partner as 0, as Flink does.
func unhex(v row.Value) (row.Value, error) {
	odd := len(v.Text()) % 2
	if decoded, err := hex.DecodeString(strings.Repeat("00", odd) + v.Text()[odd:]); err == nil {
		return text(string(decoded))
	}
	return null, nil
}

func fromBase64(v row.Value) (row.Value, error) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(v.Text(), "="))
	if err != nil {
		return null, fmt.Errorf("FROM_BASE64 of %.80q: %w", v.Text(), err)
	}
	return text(validUTF8(string(decoded)))
}

var charsets = map[string]encoding.Encoding{
	"UTF-8": unicode.UTF8, "ISO-8859-1": charmap.ISO8859_1, "US-ASCII": charmap.ISO8859_1,
	"UTF-16":   unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
}

func findCharset(name string) (encoding.Encoding, error) {
	if charset := charsets[strings.ToUpper(name)]; charset != nil {
		return charset, nil
	}
	return nil, fmt.Errorf("the character set %.40q is none of UTF-8, UTF-16, UTF-16BE, UTF-16LE, ISO-8859-1 and US-ASCII", name)
}

func coding(params string, t row.Type, convert func(encoding.Encoding, string) (string, error)) form {
	return form{params, func(c *call) (*Expr, error) {
		find, err := checked(c, 1, findCharset)
		if err != nil {
			return nil, err
		}
		return c.total(t, binary(func(s, name row.Value) (row.Value, error) {
			charset, err := find(name.Text())
			if err != nil {
				return null, err
			}
			out, err := convert(charset, s.Text())
			if err != nil || len(out) != len(s.Text()) && strings.EqualFold(name.Text(), "US-ASCII") {
				return null, fmt.Errorf("%s: %.80q has a character that %s lacks", c.name, s.Text(), name.Text())
			}
			return made(out)
		}))
	}}
}

// urlParts leaves the text as it is, where net/url would unescape it or refuse it.
var urlParts = regexp.MustCompile(`^(?<PROTOCOL>[A-Za-z][\w+.-]*)://(?<AUTHORITY>(?:(?<USERINFO>[^/?#@]*)@)?(?<HOST>\[[^]]*]|[^/?#:]*)(?::\d*)?)` +
	`(?<FILE>(?<PATH>(?:/[^?#]*)?)(?:\?(?<QUERY>[^#]*))?)(?:#(?<REF>.*))?$`)

func parseURL(a operands) (row.Value, error) {
	part := group(a.text(0), urlParts.FindStringSubmatchIndex(a.text(0)), urlParts.SubexpIndex(a.text(1)))
	if a[2].IsNull() {
		return part, nil
	}
	start := a.text(2) + "="
	for pair := range strings.SplitSeq(part.Text(), "&") {
		if value, found := strings.CutPrefix(pair, start); found && a.text(1) == "QUERY" {
			return text(value)
		}
	}
	return null, nil
}

func digest(newHash func() hash.Hash) form {
	return ofString(func(s string) string {
		h := newHash()
		h.Write([]byte(s))
		return hex.EncodeToString(h.Sum(nil))
	})
}

func bindSHA2(c *call) (*Expr, error) {
	if name := fmt.Sprint("SHA", c.args[1].Value.Int()); functions[name] != nil && c.args[1].Value.Int() > 2 {
		return c.Call(name, c.args[0])
	}
	return nil, fmt.Errorf("the length of SHA2 must be the constant 224, 256, 384 or 512, not %v", c.args[1])
}

// hashOfString is the magnitude of Java's String.hashCode.
func hashOfString(v row.Value) (row.Value, error) {
	var h int32
	var units [2]uint16
	for _, r := range v.Text() {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			h = 31*h + int32(unit)
		}
	}
	return integer(int(max(h, -h)))
}

func bindHashOfInteger(c *call) (*Expr, error) {
	if c.kindOf(0) != row.BigInt {
		return c.Cast(c.args[0], typeInt)
	}
	return c.total(typeInt, unary(func(v row.Value) (row.Value, error) { return wrap(v.Int()^v.Int()>>32, row.Int), nil }))
}
