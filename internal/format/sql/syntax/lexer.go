package syntax

import (
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken  tokenKind = iota
	wordToken           // a keyword or a bare name
	quotedToken
	stringToken
	binaryToken
	numberToken
	symbolToken
)

type token struct {
	kind    tokenKind
	offset  int
	text    string // with quotes and escapes resolved
	key     string // a word in upper case, or a symbol; otherwise empty
	closing int    // of "(", the index of its ")"; or 0
}

const byteOrderMark = '\uFEFF'

var (
	errUnclosed = errors.New("is never closed")

	symbols       = []string{"<>", "!=", "<=", ">=", "=>", "||", "::", "(", ")", "[", "]", ",", ";", ".", "+", "-", "*", "/", "%", "=", "<", ">", "?", ":"}
	unicodeEscape = regexp.MustCompile(`\\(\\|[[:xdigit:]]{4}|\+[[:xdigit:]]{6})`)
)

type lexer struct {
	source *Source
	offset int
	inHint bool
}

// tokenize returns the tokens of source, the last of which is an endToken.
func tokenize(source *Source) ([]token, error) {
	if len(source.Text) > MaxSize {
		return nil, Errorf(Pos{source, 0}, "the script is longer than %d MiB", MaxSize>>20)
	}
	l := lexer{source: source}
	var tokens []token
	var open []int
	for {
		t, err := l.next()
		if err != nil {
			return nil, err
		}
		switch {
		case t.kind == endToken:
			return append(tokens, t), nil
		case t.key == "(":
			open = append(open, len(tokens))
			if len(open) > MaxDepth {
				return nil, tooDeep(Pos{source, t.offset})
			}
		case t.key == ")" && len(open) > 0:
			tokens[open[len(open)-1]].closing = len(tokens)
			open = open[:len(open)-1]
		}
		tokens = append(tokens, t)
	}
}

// Complete reports whether text is ready to be parsed: it holds no statement,
// or its last one has ended with a semicolon, or no further line could mend it.
func Complete(text string) bool {
	tokens, err := tokenize(&Source{Text: text})
	if err != nil {
		return !errors.Is(err, errUnclosed)
	}
	inSet := false
	for i := 1; i < len(tokens); i++ {
		switch before, key := tokens[i-1].key, tokens[i].key; {
		case before == "STATEMENT" && key == "SET":
			inSet = true
		case before == ";" && key == "END":
			inSet = false
		}
	}
	return len(tokens) == 1 || !inSet && tokens[len(tokens)-2].key == ";"
}

func (l *lexer) rest() string { return l.source.Text[l.offset:] }

func (l *lexer) errorf(format string, args ...any) error {
	return Errorf(Pos{l.source, l.offset}, format, args...)
}

func (l *lexer) take(kind tokenKind, length int) token {
	t := token{kind: kind, offset: l.offset, text: l.rest()[:length]}
	if kind == wordToken || kind == symbolToken {
		t.key = strings.ToUpper(t.text)
	}
	l.offset += length
	return t
}

func (l *lexer) skipBlanks() error {
	for {
		rest := strings.TrimLeftFunc(l.rest(), func(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark })
		l.offset = len(l.source.Text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "//"):
			l.offset += span(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*+"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return l.errorf("this comment %w", errUnclosed)
			}
			l.offset += length + len("/**/")
		default:
			return nil
		}
	}
}

func (l *lexer) next() (token, error) {
	if err := l.skipBlanks(); err != nil {
		return token{}, err
	}
	rest := l.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return l.take(endToken, 0), nil
	case first == '\'':
		return l.quoted(stringToken, "string")
	case first == '`':
		return l.quoted(quotedToken, "name")
	case isDigit(first) || first == '.' && len(rest) > 1 && isDigit(rune(rest[1])):
		return l.number()
	case unicode.IsLetter(first) || first == '_' || first == '$':
		return l.word()
	case strings.HasPrefix(rest, "/*+"):
		l.inHint = true
		return l.take(symbolToken, len("/*+")), nil
	case l.inHint && strings.HasPrefix(rest, "*/"):
		l.inHint = false
		return l.take(symbolToken, len("*/")), nil
	case strings.ContainsRune(`"“”‘’`, first):
		return token{}, l.errorf("unexpected %c: strings go in plain 'single quotes', and names in `backticks`", first)
	case first == utf8.RuneError || first == 0:
		return token{}, l.errorf(notUTF8)
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			return l.take(symbolToken, len(symbol)), nil
		}
	}
	return token{}, l.errorf("unexpected character %q", first)
}

const notUTF8 = "the script is not UTF-8 text"

// quoted reads up to the quote that matches the first character. Doubled, the quote stands for itself.
func (l *lexer) quoted(kind tokenKind, what string) (token, error) {
	rest := l.rest()
	quote, end := rest[:1], 0
	for strings.HasPrefix(rest[end:], quote) {
		length := strings.Index(rest[end+1:], quote)
		if length < 0 {
			return token{}, l.errorf("this %s %w", what, errUnclosed)
		}
		end += length + 2
	}
	text := strings.ReplaceAll(rest[1:end-1], quote+quote, quote)
	switch {
	case !utf8.ValidString(text):
		return token{}, l.errorf(notUTF8)
	case kind == quotedToken && text == "":
		return token{}, l.errorf("a name cannot be empty")
	}
	t := l.take(kind, end)
	t.text = text
	return t, nil
}

func (l *lexer) number() (token, error) {
	rest := l.rest()
	end := span(rest, isDigit)
	if strings.HasPrefix(rest[end:], ".") {
		end += 1 + span(rest[end+1:], isDigit)
	}
	if after := rest[end:]; len(after) > 1 && (after[0] == 'e' || after[0] == 'E') {
		start := 1
		if after[1] == '+' || after[1] == '-' {
			start++
		}
		if digits := span(after[start:], isDigit); digits > 0 {
			end += start + digits
		}
	}
	const longest = 400 // a DOUBLE written out in full
	if end > longest {
		return token{}, l.errorf("this number is longer than %d digits", longest)
	}
	return l.take(numberToken, end), nil
}

func (l *lexer) word() (token, error) {
	word := l.take(wordToken, span(l.rest(), func(r rune) bool {
		return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || r == '_' || r == '$'
	}))
	switch {
	case word.key == "U" && strings.HasPrefix(l.rest(), "&'"):
		l.offset++
		return l.prefixed(word, stringToken, unescapeUnicode)
	case word.key == "E" && strings.HasPrefix(l.rest(), "'"):
		return l.prefixed(word, stringToken, func(text string) (string, error) {
			return strconv.Unquote(`"` + strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`)
		})
	case word.key == "X" && strings.HasPrefix(l.rest(), "'"):
		return l.prefixed(word, binaryToken, func(text string) (string, error) {
			decoded, err := hex.DecodeString(text)
			return string(decoded), err
		})
	}
	return word, nil
}

// prefixed reads the string of x'..', E'..' or U&'..'.
func (l *lexer) prefixed(prefix token, kind tokenKind, decode func(string) (string, error)) (token, error) {
	t, err := l.quoted(kind, "string")
	if err != nil {
		return t, err
	}
	t.offset = prefix.offset
	if t.text, err = decode(t.text); err != nil {
		return t, Errorf(Pos{l.source, t.offset}, "cannot decode this literal: %w", err)
	}
	return t, nil
}

func unescapeUnicode(text string) (string, error) {
	if strings.Contains(unicodeEscape.ReplaceAllString(text, ""), `\`) {
		return "", errors.New(`a \ takes four hexadecimal digits, or + and six`)
	}
	return unicodeEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if code, err := strconv.ParseInt(escape[1:], 16, 32); err == nil {
			return string(rune(code))
		}
		return `\`
	}), nil
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// span is the length of the longest prefix of text whose characters all match.
func span(text string, matches func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, matches))
}
