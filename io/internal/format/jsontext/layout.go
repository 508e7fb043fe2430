// Package jsontext finds the values in a file of JSON, and the columns in an object, whatever those then become.
package jsontext

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
)

// whiteSpace is what JSON allows between tokens.
const whiteSpace = " \t\r\n"

// Shape is what the values of a file are expected to be.
type Shape int

// The shapes.
const (
	Other Shape = iota
	Objects
	Lists
)

// NewParser tells from the head of a file whether it has a value on each line, is one array of the values, or has them
// indented one after the other. decode is given the text of each with the index of its record, and returns that one's fault.
func NewParser(head []byte, shape Shape, decode func(batch *files.Batch, record int, text []byte) error) (p files.Parser) {
	inside, isArray := bytes.CutPrefix(head, []byte("["))
	// A line such as "[INFO] starting" opens no array of objects.
	inside = bytes.TrimSpace(inside)
	if shape == Objects && len(inside) > 0 {
		isArray = isArray && (inside[0] == '{' || inside[0] == ']')
	}
	isArray = isArray && shape != Lists
	if isArray {
		p.Framer = new(elementFramer)
	} else if string(head) == "{" || string(head) == "[" {
		p.Framer = new(valueFramer)
	}
	p.Parse = func(batch *files.Batch) {
		for i := range batch.Records {
			record := &batch.Records[i]
			text := record.Text
			if len(text) > 0 && text[0] <= ' ' {
				text = bytes.TrimLeft(text, whiteSpace)
			}
			var err error
			if isArray {
				text, err = element(text, record.Last)
			}
			broken := err != nil
			if !broken && len(text) > 0 {
				err = decode(batch, i, text)
			}
			if err != nil {
				inner, _ := errors.AsType[*files.Problem](err)
				record.Fault = &files.Problem{Cause: err, Offset: len(record.Text) - len(text), WholeFile: broken || inner != nil && inner.WholeFile}
			}
		}
	}
	return p
}

// element returns the value, if any, in a record of an elementFramer.
func element(text []byte, endsFile bool) (_ []byte, err error) {
	switch {
	case len(text) == 0 || text[0] == ']':
		return nil, nil
	case text[0] != '[' && text[0] != ',':
		return text, errors.New("text follows the end of the array")
	case endsFile:
		err = errors.New("the array has no closing bracket; the file may be cut short")
	}
	return bytes.TrimLeft(text[1:], whiteSpace), err
}

// ExplainSyntax adds advice to the error of a record that is no JSON at all.
func ExplainSyntax(err error, remedies *format.Remedies) error {
	if syntax, ok := errors.AsType[*rawjson.SyntaxError](err); ok && syntax.Offset == 0 && remedies.SkipLines != "" {
		return fmt.Errorf("%w; if a title, comment or code fence stands above the data, set %s, and %s", err, remedies.SkipLines, remedies.NotData())
	}
	return err
}
