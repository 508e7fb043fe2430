package node

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk/secret"
)

const (
	logName, oldLogName = "log", "log.old"
	// logBytes is the size at which a log becomes the old one.
	logBytes = 4 << 20
	// sentBytes of the log go to whoever asks, and complaintBytes to the catalog.
	sentBytes      = 512_000
	complaintBytes = 4 << 10
)

// processLog takes what a process prints.
type processLog struct {
	mu     sync.Mutex
	folder string
	file   *os.File
	size   int64
	// last is the end of standard error.
	last []byte
}

func openLog(folder string) (*processLog, error) {
	l := &processLog{folder: folder}
	return l, l.open()
}

func (l *processLog) open() (err error) {
	if l.file, err = os.OpenFile(filepath.Join(l.folder, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		l.size, err = l.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (l *processLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size += int64(len(text))
	if l.size > logBytes {
		if err := errors.Join(l.file.Close(), os.Rename(filepath.Join(l.folder, logName), filepath.Join(l.folder, oldLogName)), l.open()); err != nil {
			return 0, err
		}
	}
	return l.file.Write(text)
}

func (l *processLog) close() {
	if err := l.file.Close(); err != nil {
		slog.Warn("a log may be incomplete", "error", err)
	}
}

type errorLog struct{ *processLog }

func (l *processLog) errors() io.Writer { return errorLog{l} }

func (l errorLog) Write(text []byte) (int, error) {
	l.last = append(l.last, text...)
	l.last = l.last[max(0, len(l.last)-complaintBytes):]
	return l.processLog.Write(text)
}

// message starts a line in which a program gives its name and an error.
var message = regexp.MustCompile(`(?m)^[\w.-]+: `)

// complaint returns the last error that the process has printed, as one line.
func (l *processLog) complaint() string {
	starts := message.FindAllIndex(l.last, -1)
	if starts == nil {
		return ""
	}
	line, _, _ := bytes.Cut(l.last[starts[len(starts)-1][1]:], []byte("\n"))
	return secret.Redact(strings.ToValidUTF8(string(line), ""))
}

// logOf returns the end of an instance's log, in whole lines.
func (n *node) logOf(instance string) (text []byte) {
	if streamlog.CheckName(instance) != nil {
		return nil
	}
	for _, name := range []string{oldLogName, logName} {
		part, _ := os.ReadFile(filepath.Join(n.folderOf(instance), name)) // Either may be missing.
		text = append(text, part...)
	}
	if len(text) > sentBytes {
		_, text, _ = bytes.Cut(text[len(text)-sentBytes:], []byte("\n"))
	}
	return text
}
